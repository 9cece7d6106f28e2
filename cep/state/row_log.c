/* A new file takes in the latest ones for as long as they are less than twice its size. So a log has a
 * logarithmic number of files, and each row is written a logarithmic number of times. */
#include "cep/state/row_log.h"

#include <errno.h>

#include "base/containers/hash.h"
#include "streams/checkpoint/files.h"

/* Every checkpoint writes the rows that are in no file yet, which are at most so many bytes. */
enum { UNFILED_BYTES_MAX = 16 << 10 };

struct row_file {
    char *name;
    uint64_t size, checksum;
};

struct row_log {
    const char *state_folder;
    GArray *files; /* The oldest first. */
    struct buffer unfiled;
    size_t bytes; /* Of the keys and cells of all its rows. */
};

static void clear_file(void *file) {
    g_free(((struct row_file *)file)->name);
}

struct row_log *row_log_new(const char *state_folder) {
    struct row_log *log = g_new(struct row_log, 1);
    *log = (struct row_log){state_folder, g_array_new(false, false, sizeof(struct row_file)), {0}, 0};
    g_array_set_clear_func(log->files, clear_file);
    return log;
}

void row_log_free(struct row_log *log) {
    g_array_unref(log->files);
    buffer_fini(&log->unfiled);
    g_free(log);
}

void row_log_add(void *log, struct text key, struct text cells) {
    struct row_log *self = log;
    row_save(&self->unfiled, key, cells);
    self->bytes += key.size + cells.size;
}

bool row_log_is_wasteful(const struct row_log *log, size_t live_bytes) {
    return log->bytes > 2 * live_bytes;
}

static const struct row_file *file_at(const struct row_log *log, guint index) {
    return &g_array_index(log->files, struct row_file, index);
}

static struct text contents_of(GMappedFile *file) {
    return (struct text){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
}

static uint64_t checksum_of(struct text bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

/* NULL on failure. */
static GMappedFile *map_file(const char *state_folder, const char *name, uint64_t checksum,
                             struct error *err) {
    g_autofree char *path = checkpoint_file_path(state_folder, name);
    g_autoptr(GError) fault = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &fault);
    if (file && checksum_of(contents_of(file)) == checksum) return g_steal_pointer(&file);
    error_set(err, "reading %s: %s", path, fault ? fault->message : "it is damaged");
    return NULL;
}

/* Puts the latest files before the unfiled rows, and forgets them. One that cannot be read stays as it is. */
static void take_in_small_files(struct row_log *log) {
    while (log->files->len) {
        const struct row_file *last = file_at(log, log->files->len - 1);
        if (last->size >= 2 * log->unfiled.size) return;
        g_autoptr(GMappedFile) file =
            map_file(log->state_folder, last->name, last->checksum, &(struct error){0});
        if (!file) return;
        struct buffer joined = {0};
        buffer_add_text(&joined, contents_of(file));
        buffer_add_text(&joined, buffer_text(&log->unfiled));
        buffer_fini(&log->unfiled);
        log->unfiled = joined;
        g_array_set_size(log->files, log->files->len - 1);
    }
}

static void add_file(struct row_log *log, const char *label, struct checkpoint *checkpoint) {
    take_in_small_files(log);
    struct text rows = buffer_text(&log->unfiled);
    struct row_file file = {checkpoint_file_name(checkpoint, label), rows.size, checksum_of(rows)};
    struct error err;
    if (!checkpoint_file_write(log->state_folder, file.name, rows, &err)) {
        checkpoint_fail(checkpoint, &err, errno);
        clear_file(&file);
        return;
    }
    g_array_append_vals(log->files, &file, 1);
    buffer_fini(&log->unfiled);
    log->unfiled = (struct buffer){0};
}

void row_log_save(struct row_log *log, const char *label, struct checkpoint *checkpoint, struct buffer *out) {
    if (log->unfiled.size > UNFILED_BYTES_MAX) add_file(log, label, checkpoint);
    wire_put(out, log->files->len);
    for (guint i = 0; i < log->files->len; i++) {
        const struct row_file *file = file_at(log, i);
        wire_put_string(out, file->name);
        wire_put(out, file->checksum);
        checkpoint_add_file(checkpoint, file->name, file->size);
    }
    /* If there are more, the checkpoint has failed. */
    if (log->unfiled.size <= UNFILED_BYTES_MAX) buffer_add_text(out, buffer_text(&log->unfiled));
}

bool row_log_load(struct wire *wire, const struct rule_registry *registry, const struct variable *table,
                  struct edition *edition, struct error *err) {
    for (size_t count = wire_get_count(wire); count; count--) {
        const char *name = wire_get_string(wire);
        uint64_t checksum = wire_get(wire);
        if (!wire_expect(wire, !strchr(name, '/'))) break;
        g_autoptr(GMappedFile) file = map_file(rule_registry_spec(registry)->state, name, checksum, err);
        if (!file) return false;
        struct wire rows = {contents_of(file), false};
        rows_load(&rows, registry, table, edition);
        wire_expect(wire, !rows.failed);
    }
    rows_load(wire, registry, table, edition);
    return true;
}
