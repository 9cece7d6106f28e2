#include "connectors/file/fileset.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory/arena.h"
#include "connectors/file/newest_first.h"
#include "connectors/file/position.h"
#include "connectors/format/json.h"
#include "connectors/source/times.h"

enum { CHUNK_RECORDS = 1024, CHUNK_BYTES = 256 * 1024, SHARED_BYTES_MIN = 4 << 20 };

struct open_file {
    struct partition partition;
    const char *path;
    struct records records;
    struct direction direction;
    const struct format *format;
    const char *time_fields[TIME_FIELDS_MAX];
    uint64_t offset, taken, passed;
    int64_t to_skip;          /* Records at the bottom that were read before a restart. */
    int64_t records_read;     /* Of this file, and not of those that it has replaced. */
    int64_t inode;            /* Zero for a pipe. */
    struct timeline timeline; /* As it was before the end of the file made it endless. */
    bool exhausted;
    struct chunk *submitted; /* Those that the timeline has yet to reach, in order. */
};

/* `timing` guards the timelines, `passed` and `submitted`, and `reading` the rest of each file. */
struct fileset {
    struct arena *arena;
    const struct source_settings *settings;
    pthread_mutex_t reading, timing;
    pthread_cond_t chunk_passed;
    struct open_file *files;
    size_t count;
};

static void close_file(struct open_file *file) {
    records_close(&file->records);
    direction_fini(&file->direction);
}

void fileset_close(struct fileset *set) {
    if (!set) return;
    for (size_t i = 0; i < set->count; i++) close_file(&set->files[i]);
    arena_free(set->arena);
}

static bool open_file(struct arena *arena, struct open_file *file, const struct input_file *input,
                      const struct schema *schema, bool live, struct error *err) {
    const struct stream *stream = input->stream;
    file->format = stream->format || stream->parse ? stream_format(stream) : format_of_path(input->path);
    size_t count = stream_time_fields(stream, file->time_fields);
    struct csv_reader *csv =
        file->format == &csv_format ? csv_reader_new(schema, file->time_fields, count) : NULL;
    const char *hint =
        stream->time_field
            ? arena_printf(arena, "the column `%s`", stream->time_field)
            : arena_printf(arena,
                           "a column named @timestamp, timestamp, time or ts; name the time column with %s",
                           live ? "`time`" : "--time");
    bool ok = records_open(&file->records, input->path, csv, hint, err);
    file->partition = (struct partition){.stream = stream,
                                         .number = input->partition,
                                         .label = arena_printf(arena, "%s:", file->records.lines.path),
                                         .timeline = timeline_from(TIME_MIN)};
    file->path = arena_printf(arena, "%s", file->records.lines.path);
    file->records.lines.may_be_objects = file->format == &json_format;
    struct stat status;
    if (ok && !fstat(file->records.lines.fd, &status) && S_ISREG(status.st_mode))
        file->inode = (int64_t)status.st_ino;
    /* The end of a pipe may never come, so only a job that waits for it anyway can. */
    if (file->inode || (!live && stream->policy.lateness == TIME_MAX))
        direction_start_detecting(&file->direction);
    file->timeline = file->partition.timeline;
    return ok;
}

static bool resume(struct open_file *file, const struct file_position *position, struct error *err) {
    struct text text;
    file->offset = (uint64_t)position->next;
    file->timeline = (struct timeline){time_max(position->watermark, file->timeline.watermark),
                                       position->newest, TIME_MAX};
    if (!file->inode || file->inode != position->inode) return true;
    if (position->records < 0) file->records_read = file->to_skip = -position->records;
    if (position->records > 0) file->direction.order = READ_FORWARD;
    for (; file->records_read < position->records; file->records_read++) {
        enum record_result result = records_await(&file->records, &text, err);
        if (result == RECORD_FAILED) return false;
        if (result == RECORD_END)
            return error_set(
                err, "%s has fewer records than were read from it before; give the new data a new file",
                file->records.lines.path);
    }
    return true;
}

bool fileset_restore(struct fileset *set, const struct source_settings *settings, struct error *err) {
    set->settings = settings;
    for (struct open_file *file = set->files; file < set->files + set->count; file++) {
        struct wire wire;
        file->timeline.watermark = settings->floor;
        for (size_t cursor = 0; checkpoint_next(settings->restored, "files", &cursor, &wire);) {
            for (struct file_position position; file_position_load(&wire, &position);) {
                bool is_ours = strcmp(position.stream, file->partition.stream->name) == 0 &&
                               (uint32_t)position.partition == file->partition.number;
                if (is_ours && !resume(file, &position, err)) return false;
            }
        }
        file->partition.timeline = file->timeline;
    }
    return true;
}

void fileset_save(const struct fileset *set, struct buffer *out) {
    for (const struct open_file *file = set->files; file < set->files + set->count; file++) {
        bool is_rising = file->to_skip || (file->direction.order == READ_BACKWARD && !file->exhausted);
        file_position_save(
            out, &(struct file_position){file->partition.stream->name, (int32_t)file->partition.number,
                                         (int64_t)file->offset,
                                         is_rising ? -file->records_read : file->records_read, file->inode,
                                         file->timeline.watermark, file->timeline.newest});
    }
}

struct fileset *fileset_open(const struct input_file *files, size_t count, const struct schema *schema,
                             bool live, struct error *err) {
    struct arena *arena = arena_new();
    struct fileset *set = arena_alloc(arena, sizeof *set);
    *set = (struct fileset){arena,
                            NULL,
                            PTHREAD_MUTEX_INITIALIZER,
                            PTHREAD_MUTEX_INITIALIZER,
                            PTHREAD_COND_INITIALIZER,
                            arena_alloc(arena, count * sizeof *set->files),
                            0};
    for (size_t i = 0; i < count; i++) {
        if (open_file(arena, &set->files[set->count++], &files[i], schema, live, err)) continue;
        fileset_close(set);
        return NULL;
    }
    return set;
}

void fileset_use_meters(struct fileset *set, struct meters *meters) {
    pthread_mutex_lock(&set->reading);
    for (struct open_file *file = set->files; file < set->files + set->count; file++) {
        struct partition *partition = &file->partition;
        if (partition->meters.events) continue;
        partition->meters =
            partition_meters_use(meters, partition->stream, file->path, (int32_t)partition->number);
        meter_set(partition->meters.watermark, partition->timeline.watermark);
        meter_set(source_up_meter(meters, partition->stream), 1);
    }
    pthread_mutex_unlock(&set->reading);
}

event_time fileset_newest(const struct fileset *set) {
    event_time newest = TIME_MIN;
    for (size_t i = 0; i < set->count; i++)
        newest = time_max(newest, time_max(set->files[i].timeline.newest, set->files[i].timeline.watermark));
    return newest;
}

bool fileset_is_worth_sharing(const struct fileset *set) {
    off_t bytes = 0;
    for (const struct open_file *file = set->files; file < set->files + set->count; file++) {
        struct stat status;
        if (file->format->split || fstat(file->records.lines.fd, &status) || !S_ISREG(status.st_mode))
            return false;
        bytes += status.st_size;
    }
    return bytes >= SHARED_BYTES_MIN;
}

size_t fileset_count(const struct fileset *set) {
    return set->count;
}

static struct open_file *furthest_behind(struct fileset *set) {
    struct open_file *behind = NULL;
    pthread_mutex_lock(&set->timing);
    for (struct open_file *file = set->files; file < set->files + set->count; file++) {
        if (!file->exhausted &&
            (!behind || file->partition.timeline.watermark < behind->partition.timeline.watermark))
            behind = file;
    }
    pthread_mutex_unlock(&set->timing);
    return behind;
}

static void add_record(struct chunk *chunk, struct chunk_record record) {
    chunk->records =
        alloc_reserve(chunk->records, &chunk->capacity, chunk->count + 1, sizeof *chunk->records);
    chunk->records[chunk->count++] = record;
}

static void cut_block(struct chunk *chunk, struct lines *lines) {
    for (struct text rest = buffer_text(&chunk->bytes); rest.size;) {
        struct text line = lines_cut(lines, &rest), trimmed = text_trim(line);
        if (!trimmed.size) continue;
        if (chunk->format == &json_format) line = trimmed;
        add_record(chunk, (struct chunk_record){(size_t)(line.data - chunk->bytes.data), line.size,
                                                lines->number, false});
    }
}

static enum record_result copy_records(struct chunk *chunk, struct open_file *file, struct error *err) {
    struct records *records = &file->records;
    while (chunk->count < CHUNK_RECORDS && chunk->bytes.size < CHUNK_BYTES) {
        struct text text;
        enum record_result result = direction_next(&file->direction, records, &text, err);
        if (result != RECORD_READ && result != RECORD_BAD) return result;
        if (chunk->format == &json_format) text = text_trim(text);
        add_record(chunk,
                   (struct chunk_record){chunk->bytes.size, text.size, records->line, result == RECORD_BAD});
        buffer_add_text(&chunk->bytes, text);
        buffer_add_char(&chunk->bytes, result == RECORD_BAD ? '\0' : '\n');
    }
    return RECORD_READ;
}

static enum record_result skip_records(struct open_file *file, struct error *err) {
    for (struct text text; file->to_skip; file->to_skip--) {
        enum record_result result = file->direction.order == READ_BACKWARD
                                        ? direction_next(&file->direction, &file->records, &text, err)
                                        : RECORD_END;
        if (result == RECORD_END)
            error_set(err, "%s has changed since a part of it was read; give the new data a new file",
                      file->path);
        if (result == RECORD_END || result == RECORD_FAILED) return RECORD_FAILED;
    }
    return RECORD_READ;
}

/* The chunk stays empty while it is not known from which end the file is to be read. */
static enum record_result fill(struct chunk *chunk, struct open_file *file, struct emitter *emitter,
                               struct error *err) {
    struct records *records = &file->records;
    struct direction *direction = &file->direction;
    chunk->count = chunk->bytes.size = 0;
    if (direction->order == READ_UNDECIDED) {
        enum record_result result =
            direction_detect(direction, records, file->partition.stream, file->format, emitter, err);
        if (result != RECORD_READ || direction->order == READ_UNDECIDED) return result;
        if (skip_records(file, err) == RECORD_FAILED) return RECORD_FAILED;
    }
    if (!records->csv && !direction_holds_records(direction) &&
        !lines_next_block(&records->lines, &chunk->bytes, err))
        return RECORD_FAILED;
    cut_block(chunk, &records->lines);
    enum record_result result = chunk->bytes.size ? RECORD_READ : copy_records(chunk, file, err);
    buffer_room(&chunk->bytes, JSON_PADDING);
    return result;
}

static enum chunk_result take_from(struct open_file *file, struct emitter *emitter, struct chunk *chunk,
                                   struct error *err) {
    chunk->file = file;
    chunk->format = file->format;
    enum record_result result = fill(chunk, file, emitter, err);
    file->exhausted = chunk->is_last = result == RECORD_END || result == RECORD_FAILED;
    if (result == RECORD_FAILED) return CHUNK_FAILED;
    chunk->partition = (struct partition){.stream = file->partition.stream,
                                          .number = file->partition.number,
                                          .label = file->partition.label,
                                          .meters = file->partition.meters};
    chunk->wait_fd = result == RECORD_WAIT ? file->records.lines.fd : -1;
    chunk->number = file->taken++;
    chunk->first_offset = file->offset;
    file->offset += chunk->count;
    file->records_read += (int64_t)chunk->count;
    if (file->exhausted) close_file(file);
    return CHUNK_TAKEN;
}

enum chunk_result fileset_take(struct fileset *set, struct emitter *emitter, struct chunk *chunk,
                               struct error *err) {
    pthread_mutex_lock(&set->reading);
    struct open_file *file = furthest_behind(set);
    enum chunk_result result = file ? take_from(file, emitter, chunk, err) : CHUNK_NONE_LEFT;
    pthread_mutex_unlock(&set->reading);
    if (result == CHUNK_TAKEN) {
        pthread_mutex_lock(&set->timing);
        chunk->partition.timeline = file->partition.timeline;
        chunk->is_reached = false;
        pthread_mutex_unlock(&set->timing);
    }
    return result;
}

static void pass(struct fileset *set, struct chunk *chunk, struct timeline after) {
    struct open_file *file = chunk->file;
    file->partition.timeline = chunk->is_last ? timeline_from(TIME_MAX) : after;
    file->timeline = after;
    file->passed++;
    meter_set(chunk->partition.meters.watermark, file->partition.timeline.watermark);
    chunk->watermark = TIME_MAX;
    for (size_t i = 0; i < set->count; i++)
        chunk->watermark = time_min(chunk->watermark, set->files[i].partition.timeline.watermark);
    chunk->is_reached = true;
}

void fileset_pass(struct fileset *set, struct chunk *chunk) {
    pthread_mutex_lock(&set->timing);
    pass(set, chunk, chunk->partition.timeline);
    pthread_mutex_unlock(&set->timing);
}

/* As the emitter will when it takes the chunk's events. */
static struct timeline timeline_after(const struct fileset *set, const struct chunk *chunk) {
    struct timeline timeline = chunk->partition.timeline;
    const struct time_policy *policy = &chunk->partition.stream->policy;
    const struct timestamp *stamps = (const struct timestamp *)chunk->times.data;
    for (size_t i = 0; i < chunk->times.size / sizeof *stamps; i++) {
        event_time time = stamps[i].earlier == stamps[i].later
                              ? stamps[i].earlier
                              : time_settle(stamps[i], &timeline, policy, TIME_MAX);
        if (time != TIME_MIN && source_wants_time(set->settings, time))
            timeline_judge(&timeline, policy, TIME_MAX, &time);
    }
    return timeline;
}

void fileset_submit_times(struct fileset *set, struct chunk *chunk) {
    struct open_file *file = chunk->file;
    pthread_mutex_lock(&set->timing);
    struct chunk **place = &file->submitted;
    while (*place && (*place)->number < chunk->number) place = &(*place)->next_submitted;
    chunk->next_submitted = *place;
    *place = chunk;
    for (struct chunk *first; (first = file->submitted) && first->number == file->passed;) {
        first->partition.timeline = file->partition.timeline;
        file->submitted = first->next_submitted;
        pass(set, first, timeline_after(set, first));
    }
    pthread_cond_broadcast(&set->chunk_passed);
    pthread_mutex_unlock(&set->timing);
}

void fileset_await(struct fileset *set, const struct chunk *chunk) {
    pthread_mutex_lock(&set->timing);
    while (!chunk->is_reached) pthread_cond_wait(&set->chunk_passed, &set->timing);
    pthread_mutex_unlock(&set->timing);
}

void chunk_fini(struct chunk *chunk) {
    buffer_fini(&chunk->bytes);
    buffer_fini(&chunk->prepared);
    buffer_fini(&chunk->times);
    free(chunk->records);
}
