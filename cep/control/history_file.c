/* A file that has been compacted is a head and a tail:
 *
 *     | put | settings and loads | older updates that were not yet due || the later lines, as they were |
 *
 * The `id` of the put has the position of the tail, and the size of the head. */
#include "cep/control/history_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cep/rules/json.h"
#include "cep/updates/folded.h"

static const char OPENING[] = "{\"id\":\"compacted ", TABLE_PREFIX[] = "history-",
                  TIME_MEMBER[] = ",\"at\":\"";
enum { DIGITS = 20 };

struct head {
    uint64_t tail_position, size;
};

struct history_file {
    const struct job_spec *spec;
    const char *path;
    int fd;
    uint64_t size;
    struct buffer unwritten; /* It follows the file, and stays here while the disk is full. */
    struct head head;
    uint64_t synced;     /* A position. */
    uint64_t compact_at; /* A size. */
};

static uint64_t position_at(struct head head, uint64_t offset) {
    return head.tail_position + MAX(offset, head.size) - head.size;
}

/* A position that has been compacted away is at the start of the tail. */
static uint64_t offset_of(struct head head, uint64_t position) {
    return head.size + MAX(position, head.tail_position) - head.tail_position;
}

static struct head read_head(int fd) {
    char start[sizeof OPENING + DIGITS + 1 + DIGITS] = "", *end = NULL;
    if (pread(fd, start, sizeof start - 1, 0) <= 0 || !g_str_has_prefix(start, OPENING))
        return (struct head){0};
    uint64_t tail_position = g_ascii_strtoull(start + strlen(OPENING), &end, 10);
    return (struct head){tail_position, g_ascii_strtoull(end, NULL, 10)};
}

static bool cut_at(struct history_file *history, uint64_t offset) {
    off_t size = lseek(history->fd, 0, SEEK_END);
    history->size = MIN((uint64_t)size, offset);
    return size >= 0 && ((uint64_t)size <= offset || !ftruncate(history->fd, (off_t)offset));
}

static int open_to_append(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

struct history_file *history_file_open(const struct job_spec *spec, bool is_restored, uint64_t kept,
                                       struct error *err) {
    const char *path = arena_printf(spec->arena, "%s/history.jsonl", spec->state);
    if (!is_restored) rename(path, arena_printf(spec->arena, "%s/history.previous.jsonl", spec->state));
    struct history_file *history = g_new(struct history_file, 1);
    *history = (struct history_file){.spec = spec,
                                     .path = path,
                                     .fd = open_to_append(path),
                                     .synced = kept,
                                     .compact_at = spec->history_bytes};
    if (history->fd >= 0) history->head = read_head(history->fd);
    if (history->fd >= 0 && cut_at(history, offset_of(history->head, kept))) return history;
    error_from_errno(err, "writing %s", path);
    history_file_close(history);
    return NULL;
}

void history_file_close(struct history_file *history) {
    if (!history) return;
    history_file_flush(history);
    if (history->fd >= 0) close(history->fd);
    buffer_fini(&history->unwritten);
    g_free(history);
}

static int add_piece(const char *bytes, size_t size, void *out) {
    buffer_add(out, bytes, size);
    return 0;
}

void history_file_add(struct history_file *history, json_t *message, event_time time) {
    json_object_del(message, "at");
    if (time != TIME_MIN) json_object_set_new(message, "at", json_of_time(time));
    if (!history) return;
    json_dump_callback(message, add_piece, &history->unwritten, JSON_COMPACT);
    buffer_add_char(&history->unwritten, '\n');
}

/* Returns how much it has written. If that is not all, errno is the cause. */
static size_t write_most(int fd, struct text bytes) {
    size_t done = 0;
    for (ssize_t size; done < bytes.size && (size = write(fd, bytes.data + done, bytes.size - done)) > 0;)
        done += (size_t)size;
    return done;
}

void history_file_flush(struct history_file *history) {
    if (!history || !history->unwritten.size) return;
    struct buffer *rest = &history->unwritten;
    size_t done = write_most(history->fd, buffer_text(rest));
    history->size += done;
    memmove(rest->data, rest->data + done, rest->size -= done);
    if (!rest->size) buffer_fini(rest);
}

uint64_t history_file_save(struct history_file *history, struct checkpoint *checkpoint) {
    if (!history) return 0;
    history_file_flush(history);
    uint64_t position = position_at(history->head, history->size);
    if (!history->unwritten.size && (position == history->synced || !fdatasync(history->fd)))
        return history->synced = position;
    struct error err;
    int cause = errno;
    error_from_errno(&err, "writing %s", history->path);
    checkpoint_fail(checkpoint, &err, cause);
    return position;
}

/* ---- Compacting. */

struct line {
    struct text text; /* With its newline. */
    uint64_t number;
    event_time at;
};

/* `at` is the last member of a line that has it, so the rest need not be parsed. */
static event_time time_of(struct text line) {
    const char *end = line.data + line.size - MIN(line.size, strlen("\"}\n"));
    const char *quote = memrchr(line.data, '"', (size_t)(end - line.data));
    size_t before = quote ? (size_t)(quote + 1 - line.data) : 0, size = strlen(TIME_MEMBER);
    event_time at = TIME_MIN;
    if (before >= size && *end == '"' && text_is((struct text){quote + 1 - size, size}, TIME_MEMBER))
        timestamp_read(value_of_text(VALUE_STRING, (struct text){quote + 1, (size_t)(end - quote - 1)}), &at);
    return at;
}

static struct line next_line(struct text *rest, uint64_t number) {
    const char *newline = memchr(rest->data, '\n', rest->size);
    struct text text = {rest->data, newline ? (size_t)(newline + 1 - rest->data) : rest->size};
    *rest = (struct text){rest->data + text.size, rest->size - text.size};
    return (struct line){text, number, time_of(text)};
}

static int by_time(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at)
                          : (a->number > b->number) - (a->number < b->number);
}

static int by_number(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

/* Only a line that takes effect before all of the tail, and before all that are yet to come, is folded. */
struct compaction {
    struct text tail;
    GArray *lines; /* Those before the tail. */
    event_time fold_until;
    char *table_prefix;
    json_t *messages;
    struct buffer head;
};

/* The tail starts at the first line from that offset on. */
static void divide(struct compaction *compaction, struct text all, size_t offset) {
    for (compaction->tail = all; compaction->tail.size && all.size - compaction->tail.size < offset;) {
        struct line line = next_line(&compaction->tail, compaction->lines->len + 1);
        g_array_append_vals(compaction->lines, &line, 1);
    }
    for (struct text rest = compaction->tail; rest.size;)
        compaction->fold_until = time_min(compaction->fold_until, next_line(&rest, 0).at);
}

/* A line that is not JSON is left out. */
static bool fold(struct compaction *compaction, const char *folder, struct error *err) {
    struct folded *folded = folded_new();
    GArray *lines = compaction->lines;
    g_array_sort(lines, by_time);
    for (guint i = 0; i < lines->len && g_array_index(lines, struct line, i).at <= compaction->fold_until;
         i++) {
        const struct line *line = &g_array_index(lines, struct line, i);
        json_t *message = json_loadb(line->text.data, line->text.size, JSON_ALLOW_NUL, NULL);
        if (message) folded_add(folded, message, line->number);
        json_decref(message);
    }
    bool ok = folded_write(folded, folder, compaction->table_prefix, compaction->messages, err);
    g_array_sort(lines, by_number);
    for (guint i = 0; i < lines->len; i++) {
        const struct line *line = &g_array_index(lines, struct line, i);
        json_t *message = line->at > compaction->fold_until
                              ? json_loadb(line->text.data, line->text.size, JSON_ALLOW_NUL, NULL)
                              : NULL;
        if (message && !folded_outdates(folded, message, line->number))
            buffer_add_text(&compaction->head, line->text);
        json_decref(message);
    }
    folded_free(folded);
    return ok;
}

/* Puts the messages before the lines that the head has so far. */
static struct head complete_head(struct compaction *compaction, uint64_t tail_position) {
    struct buffer rest = {0};
    for (size_t i = 0; i < json_array_size(compaction->messages); i++) {
        char *text = json_dumps(json_array_get(compaction->messages, i), JSON_COMPACT);
        buffer_printf(&rest, "%s\n", i ? text : text + strlen("{"));
        free(text);
    }
    buffer_add_text(&rest, buffer_text(&compaction->head));
    struct head head = {tail_position,
                        strlen(OPENING) + DIGITS + strlen(" ") + DIGITS + strlen("\",") + rest.size};
    compaction->head.size = 0;
    buffer_printf(&compaction->head, "%s%0*" PRIu64 " %0*" PRIu64 "\",", OPENING, DIGITS, head.tail_position,
                  DIGITS, head.size);
    buffer_add_text(&compaction->head, buffer_text(&rest));
    buffer_fini(&rest);
    return head;
}

static void sync_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return;
    fsync(fd);
    close(fd);
}

static bool replace_file(struct history_file *history, struct compaction *compaction, uint64_t tail_position,
                         struct error *err) {
    struct head head = complete_head(compaction, tail_position);
    g_autofree char *draft = g_strconcat(history->path, ".partial", NULL);
    unlink(draft);
    int fd = open_to_append(draft);
    bool ok = (fd >= 0 && write_most(fd, buffer_text(&compaction->head)) == compaction->head.size &&
               write_most(fd, compaction->tail) == compaction->tail.size && !fsync(fd) &&
               !rename(draft, history->path)) ||
              error_from_errno(err, "writing %s", draft);
    if (fd >= 0) close(ok ? history->fd : fd);
    if (!ok) {
        unlink(draft);
        return false;
    }
    sync_folder(history->spec->state);
    history->fd = fd;
    history->size = head.size + compaction->tail.size;
    history->head = head;
    return true;
}

/* After a success, the tables' files that the head does not load. After a failure, those that it has made. */
static void remove_unused_tables(const char *folder, const struct compaction *compaction,
                                 bool has_succeeded) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        bool is_unused = g_str_has_prefix(name, has_succeeded ? TABLE_PREFIX : compaction->table_prefix);
        for (size_t i = 0; has_succeeded && is_unused && i < json_array_size(compaction->messages); i++)
            is_unused = g_strcmp0(
                name, json_string_value(json_object_get(json_array_get(compaction->messages, i), "file")));
        g_autofree char *path = is_unused ? g_build_filename(folder, name, NULL) : NULL;
        if (path) unlink(path);
    }
}

static bool compact(struct history_file *history, uint64_t offset, event_time reached, struct error *err) {
    g_autoptr(GError) fault = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(history->path, false, &fault);
    if (!file) return error_set(err, "%s", fault->message);
    struct text all = {g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
    struct compaction compaction = {.lines = g_array_new(false, false, sizeof(struct line)),
                                    .fold_until = reached,
                                    .table_prefix = g_strdup_printf("%s%08x-", TABLE_PREFIX, g_random_int()),
                                    .messages = json_array()};
    divide(&compaction, all, offset);
    bool ok =
        fold(&compaction, history->spec->state, err) &&
        replace_file(history, &compaction, position_at(history->head, all.size - compaction.tail.size), err);
    remove_unused_tables(history->spec->state, &compaction, ok);
    g_array_unref(compaction.lines);
    g_free(compaction.table_prefix);
    json_decref(compaction.messages);
    buffer_fini(&compaction.head);
    return ok;
}

/* A restart cuts off what follows the last checkpoint's position, so that must stay in the tail. If that is
 * much, the file is left for the next checkpoint, unless the part before it is at the limit too. */
void history_file_compact(struct history_file *history, event_time reached) {
    if (!history || history->size < history->compact_at || history->unwritten.size) return;
    const struct job_spec *spec = history->spec;
    uint64_t offset = MAX(history->size - spec->history_bytes / 2, history->head.size),
             settled = spec->checkpoint_interval ? offset_of(history->head, history->synced) : history->size;
    if (offset > settled && settled < history->compact_at) return;
    struct error err;
    if (!compact(history, MIN(offset, settled), reached, &err))
        log_write(&spec->log, LOG_WARNING, "the history could not be compacted: %s", err.message);
    history->compact_at = MAX(spec->history_bytes, history->size + spec->history_bytes / 4);
}
