/* A record, and a block in the file, has its size at both ends, so that it can be found from either side. */
#include "connectors/file/newest_first.h"

#include <glib.h>

#include "streams/order/spill_file.h"

enum { BLOCK_BYTES = 256 * 1024, RECORDS_PER_CALL = 1024, TIMELESS_MAX = 1000 };

struct frame {
    uint64_t line;
    uint32_t size, is_bad;
};

void direction_start_detecting(struct direction *direction) {
    *direction = (struct direction){
        .order = READ_UNDECIDED, .falling = TIME_MAX, .rising = TIME_MIN, .first = TIME_MIN};
}

void direction_fini(struct direction *direction) {
    if (direction->blocks) fclose(direction->blocks);
    buffer_fini(&direction->block);
    *direction = (struct direction){.order = direction->order};
}

static bool fail(struct error *err) {
    return error_from_errno(err, "keeping records in a temporary file in %s (TMPDIR chooses the folder)",
                            g_get_tmp_dir());
}

static bool write_block(struct direction *direction, struct error *err) {
    size_t size = direction->block.size;
    if (!direction->blocks && !(direction->blocks = temporary_file_open())) return fail(err);
    FILE *file = direction->blocks;
    direction->back += (off_t)(size + 2 * sizeof size);
    direction->block.size = 0;
    return (fwrite(&size, sizeof size, 1, file) && fwrite(direction->block.data, size, 1, file) &&
            fwrite(&size, sizeof size, 1, file) && !fflush(file)) ||
           fail(err);
}

static bool read_at(FILE *file, off_t at, void *bytes, size_t size) {
    return !fseeko(file, at, SEEK_SET) && fread(bytes, size, 1, file);
}

static bool read_block(struct direction *direction, struct error *err) {
    bool is_backward = direction->order == READ_BACKWARD;
    size_t size = 0;
    const off_t frame = sizeof size;
    if (!read_at(direction->blocks, is_backward ? direction->back - frame : direction->front, &size,
                 sizeof size))
        return fail(err);
    off_t whole = (off_t)size + 2 * frame, start = is_backward ? direction->back - whole : direction->front;
    direction->back -= is_backward ? whole : 0;
    direction->front += is_backward ? 0 : whole;
    direction->block.size = direction->block_at = 0;
    return read_at(direction->blocks, start + frame, buffer_extend(&direction->block, size), size) ||
           fail(err);
}

static void put_aside(struct buffer *block, struct text text, uint64_t line, bool is_bad) {
    struct frame frame = {line, (uint32_t)text.size, is_bad};
    buffer_add(block, &frame, sizeof frame);
    buffer_add_text(block, text);
    buffer_add_char(block, '\0');
    buffer_add(block, &frame, sizeof frame);
}

/* False once the file is to be read from the top. So is one that falls by more than the lateness: whoever
 * gave that wants events matched as they are read, and hears of each late one. */
static bool may_fall(struct direction *direction, struct timestamp stamp, event_time lateness) {
    if (stamp.earlier > direction->falling) return false;
    direction->falling = stamp.later <= direction->falling ? stamp.later : stamp.earlier;
    direction->rising = stamp.earlier >= direction->rising ? stamp.earlier
                        : stamp.later >= direction->rising ? stamp.later
                                                           : TIME_MAX;
    direction->first = time_max(direction->first, direction->falling);
    return time_add(direction->falling, lateness) >= direction->first;
}

enum record_result direction_detect(struct direction *direction, struct records *records,
                                    const struct stream *stream, const struct format *format,
                                    struct emitter *emitter, struct error *err) {
    for (size_t i = 0; i < RECORDS_PER_CALL && direction->order == READ_UNDECIDED; i++) {
        struct text text;
        struct timestamp stamp;
        enum record_result result = records_next(records, &text, err);
        if (result == RECORD_WAIT || result == RECORD_FAILED) return result;
        if (result == RECORD_END) {
            direction->has_ended = true;
            direction->order = direction->rising == TIME_MAX ? READ_BACKWARD : READ_FORWARD;
            break;
        }
        if (direction->block.size >= BLOCK_BYTES && !write_block(direction, err)) return RECORD_FAILED;
        put_aside(&direction->block, text, records->line, result == RECORD_BAD);
        if (result == RECORD_READ &&
            emitter_peek(emitter, stream, &(struct payload){format, stream->parse, text, {0}}, &stamp)) {
            if (!may_fall(direction, stamp, stream->policy.lateness)) direction->order = READ_FORWARD;
        } else if (direction->first == TIME_MIN && ++direction->timeless == TIMELESS_MAX) {
            direction->order = READ_FORWARD;
        }
    }
    bool has_earlier_blocks = direction->order == READ_FORWARD && direction->blocks;
    return has_earlier_blocks && !write_block(direction, err) ? RECORD_FAILED : RECORD_READ;
}

static bool has_more(const struct direction *direction) {
    return direction->block_at < direction->block.size || direction->front < direction->back;
}

bool direction_holds_records(const struct direction *direction) {
    return direction->block.data || direction->has_ended;
}

enum record_result direction_next(struct direction *direction, struct records *records, struct text *text,
                                  struct error *err) {
    if (!has_more(direction)) {
        if (direction->has_ended) return RECORD_END;
        if (direction->block.data) direction_fini(direction);
        return records_next(records, text, err);
    }
    struct buffer *block = &direction->block;
    if (direction->block_at == block->size && !read_block(direction, err)) return RECORD_FAILED;
    bool is_backward = direction->order == READ_BACKWARD;
    struct frame frame;
    memcpy(&frame, block->data + (is_backward ? block->size - sizeof frame : direction->block_at),
           sizeof frame);
    size_t whole = frame.size + 1 + 2 * sizeof frame,
           start = is_backward ? block->size - whole : direction->block_at;
    block->size -= is_backward ? whole : 0;
    direction->block_at += is_backward ? 0 : whole;
    *text = (struct text){block->data + start + sizeof frame, frame.size};
    records->line = frame.line;
    return frame.is_bad ? RECORD_BAD : RECORD_READ;
}
