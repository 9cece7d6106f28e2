#include "connectors/file/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "connectors/file/decompress.h"
#include "connectors/format/format.h"
#include "connectors/format/json.h"

enum { READ_BYTES = 256 * 1024 };

bool lines_open(struct lines *lines, const char *path, struct error *err) {
    bool standard = strcmp(path, "-") == 0;
    *lines = (struct lines){.path = standard ? "stdin" : path,
                            .fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)};
    if (lines->fd >= 0) lines->decompressor = decompressor_new(path, lines->fd);
    return lines->fd >= 0 || error_from_errno(err, "reading %s", lines->path);
}

void lines_close(struct lines *lines) {
    if (lines->fd >= 0) close(lines->fd);
    decompressor_free(lines->decompressor);
    lines->decompressor = NULL;
    lines->fd = -1;
    buffer_fini(&lines->bytes);
}

static enum record_result read_more(struct lines *lines, struct buffer *bytes, struct error *err) {
    if (poll(&(struct pollfd){lines->fd, POLLIN, 0}, 1, 0) == 0) return RECORD_WAIT;
    char *room = buffer_room(bytes, READ_BYTES + JSON_PADDING);
    ssize_t size = lines->decompressor ? decompressor_read(lines->decompressor, room, READ_BYTES, err)
                                       : read(lines->fd, room, READ_BYTES);
    if (size < 0 && lines->decompressor) {
        error_wrap(err, "reading %s", lines->path);
        return RECORD_FAILED;
    }
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) return RECORD_WAIT;
    if (size < 0) {
        error_from_errno(err, "reading %s", lines->path);
        return RECORD_FAILED;
    }
    bytes->size += (size_t)size;
    lines->at_end = !size;
    return RECORD_READ;
}

static enum record_result fill(struct lines *lines, struct error *err) {
    struct buffer *bytes = &lines->bytes;
    if (lines->start) {
        memmove(bytes->data, bytes->data + lines->start, bytes->size - lines->start);
        bytes->size -= lines->start;
        lines->next -= lines->start;
        lines->scanned -= lines->start;
        lines->start = 0;
    }
    return read_more(lines, bytes, err);
}

/* A file whose first block has carriage returns between its text, and no line feed, ends its lines with
 * those. */
static const char *find_terminator(struct lines *lines) {
    if (lines->scanned == lines->bytes.size) return NULL;
    const char *from = lines->bytes.data + lines->scanned;
    size_t size = lines->bytes.size - lines->scanned;
    if (!lines->terminator && memchr(from, '\n', size)) lines->terminator = '\n';
    if (!lines->terminator && memchr(from, '\r', size - 1)) lines->terminator = '\r';
    return lines->terminator ? memchr(from, lines->terminator, size) : NULL;
}

static enum record_result finish_line(struct lines *lines, size_t end, struct text *line, struct error *err) {
    *line = (struct text){lines->bytes.data + lines->start, end - lines->start};
    lines->next = lines->scanned = end + (end < lines->bytes.size);
    if (!lines->number++ && line->size >= 2 &&
        (!memcmp(line->data, "\xff\xfe", 2) || !memcmp(line->data, "\xfe\xff", 2))) {
        error_set(err, "%s is UTF-16 text; save it as UTF-8", lines->path);
        return RECORD_FAILED;
    }
    if (lines->skipping || line->size > EVENT_BYTES_MAX) {
        lines->skipping = false;
        *line = text_of(EVENT_TOO_LARGE);
        return RECORD_BAD;
    }
    *line = line_content(*line);
    return RECORD_READ;
}

/* It starts with [ and then { or ], or with a { that has its line to itself. */
static bool holds_objects(struct text text) {
    text = text_trim(text_without_bom(text));
    if (text.size < 2) return text.size && (*text.data == '[' || *text.data == '{');
    struct text rest = text_trim((struct text){text.data + 1, text.size - 1});
    return *text.data == '[' ? *rest.data == '{' || *rest.data == ']'
                             : *text.data == '{' && memchr(text.data, '\n', (size_t)(rest.data - text.data));
}

/* Returns the end of the next object, or of a line that lies between objects and is not just punctuation. */
static const char *find_object(struct lines *lines) {
    struct objects *objects = &lines->objects;
    for (; lines->scanned < lines->bytes.size; lines->scanned++) {
        char c = lines->bytes.data[lines->scanned];
        bool is_between = lines->scanned == lines->start && !lines->skipping;
        /* No member can start at the margin after a whole value, so the object before has lost its end. */
        if (c == '{' && objects->depth && !is_between && lines->scanned &&
            lines->bytes.data[lines->scanned - 1] == '\n' && !strchr("[,:", objects->last)) {
            objects->depth = 0;
            return lines->bytes.data + lines->scanned;
        }
        if (!is_space(c)) objects->last = c;
        if (is_between && (c == '[' || c == ']')) objects->in_array = c == '[';
        objects->line_breaks += c == '\n';
        if (is_between && (is_space(c) || (c && strchr("[],\xef\xbb\xbf", c)))) {
            lines->next = ++lines->start;
            continue;
        }
        if (is_between) lines->number = objects->line_breaks;
        if (c == '"' && !objects->escaped) objects->quoted = !objects->quoted;
        objects->quoted &= c != '\n';
        objects->escaped = c == '\\' && !objects->escaped;
        objects->depth += c == '{' && !objects->quoted;
        if (objects->depth ? c == '}' && !objects->quoted && !--objects->depth : c == '\n')
            return lines->bytes.data + lines->scanned + 1;
    }
    return NULL;
}

enum record_result lines_extend(struct lines *lines, struct text *joined, struct error *err) {
    for (;;) {
        if (lines->may_be_objects && text_trim(buffer_text(&lines->bytes)).size) {
            lines->objects.found = holds_objects(buffer_text(&lines->bytes));
            lines->may_be_objects = false;
        }
        const char *object_end = lines->objects.found ? find_object(lines) : NULL;
        if (object_end) {
            size_t size = (size_t)(object_end - lines->bytes.data);
            enum record_result result = finish_line(lines, size, joined, err);
            lines->next = lines->scanned = size;
            return result;
        }
        const char *end = find_terminator(lines);
        if (end) return finish_line(lines, (size_t)(end - lines->bytes.data), joined, err);
        lines->scanned = lines->bytes.size;
        if (lines->at_end && lines->objects.in_array && lines->next == lines->bytes.size) {
            lines->objects.in_array = false;
            lines->number = lines->objects.line_breaks + 1;
            static const char unclosed[1 + JSON_PADDING] =
                "["; /* To be rejected, as the file is cut short. */
            *joined = (struct text){unclosed, 1};
            return RECORD_READ;
        }
        if (lines->at_end)
            return lines->next < lines->bytes.size || lines->skipping
                       ? finish_line(lines, lines->bytes.size, joined, err)
                       : RECORD_END;
        if (lines->scanned - lines->next > EVENT_BYTES_MAX) {
            lines->bytes.size = lines->scanned = lines->next;
            lines->skipping = true;
        }
        enum record_result result = fill(lines, err);
        if (result != RECORD_READ) return result;
    }
}

enum record_result lines_next(struct lines *lines, struct text *line, struct error *err) {
    lines->start = lines->next;
    return lines_extend(lines, line, err);
}

/* A line that is longer than one read is left to lines_next(), which bounds it. */
static bool is_plain(const struct lines *lines) {
    return lines->number && lines->terminator == '\n' && !lines->may_be_objects && !lines->objects.found &&
           !lines->skipping && !lines->at_end && lines->bytes.size - lines->next < READ_BYTES;
}

bool lines_next_block(struct lines *lines, struct buffer *block, struct error *err) {
    block->size = 0;
    if (!is_plain(lines)) return true;
    buffer_add(block, lines->bytes.data + lines->next, lines->bytes.size - lines->next);
    if (read_more(lines, block, err) == RECORD_FAILED) return false;
    const char *last = block->size ? memrchr(block->data, '\n', block->size) : NULL;
    size_t whole = last ? (size_t)(last + 1 - block->data) : 0;
    lines->bytes.size = lines->start = lines->next = lines->scanned = 0;
    buffer_add(&lines->bytes, buffer_text(block).data + whole, block->size - whole);
    block->size = whole;
    return true;
}

void lines_retreat(struct lines *lines) {
    const char *bytes = lines->bytes.data;
    const char *end = lines->terminator
                          ? memchr(bytes + lines->start, lines->terminator, lines->next - lines->start)
                          : NULL;
    if (!end) return;
    for (const char *at = end + 1; at < bytes + lines->next; at++)
        lines->number -= *at == lines->terminator || at + 1 == bytes + lines->next;
    lines->next = lines->scanned = (size_t)(end + 1 - bytes);
}
