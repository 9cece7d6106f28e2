/* A new file takes in the latest ones for as long as they are less than twice its size. So a log has a
 * logarithmic number of files, and each row is written a logarithmic number of times. */
#include "cep/state/row_log.h"

#include <errno.h>

#include "base/containers/hash.h"
#include "streams/checkpoint/files.h"

/* Every checkpoint writes the rows that are in no file yet, which are at most so many bytes. */
enum { UNFILED_BYTES_MAX = 16 << 10, PIECE_BYTES = 1 << 20 };

struct row_file {
    char *name;
    uint64_t size, checksum;
};

/* A file that is being written. */
struct draft {
    struct row_file file;
    struct checkpoint_file *out;
    XXH3_state_t *checksum;
};

struct row_log {
    const char *state_folder;
    GArray *files;      /* The oldest first. */
    struct draft first; /* It has a name until the log is first saved. */
    struct buffer unfiled;
    size_t bytes; /* Of the keys and cells of all its rows. */
};

static void clear_file(void *file) {
    g_free(((struct row_file *)file)->name);
}

static void draft_append(struct draft *draft, const char *state_folder, struct text bytes) {
    if (!draft->out) {
        draft->out = checkpoint_file_begin(state_folder, draft->file.name);
        if (!(draft->checksum = XXH3_createState())) alloc_exhausted(sizeof *draft->checksum);
        XXH3_64bits_reset(draft->checksum);
    }
    checkpoint_file_append(draft->out, bytes);
    XXH3_64bits_update(draft->checksum, bytes.data, bytes.size);
    draft->file.size += bytes.size;
}

struct row_log *row_log_new(const char *state_folder, const char *label,
                            const struct checkpoint *checkpoint) {
    struct row_log *log = g_new(struct row_log, 1);
    *log = (struct row_log){state_folder, g_array_new(false, false, sizeof(struct row_file)),
                            .first.file.name = checkpoint_file_name(checkpoint, label)};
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
    if (!self->first.file.name || self->unfiled.size < PIECE_BYTES) return;
    draft_append(&self->first, self->state_folder, buffer_text(&self->unfiled));
    self->unfiled.size = 0;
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

/* Starts the draft with the latest files, and returns how many others there are. One that cannot be read
 * stays as it is. */
static guint take_in_small_files(const struct row_log *log, struct draft *draft) {
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
    guint kept = log->files->len;
    for (uint64_t size = log->unfiled.size; kept && file_at(log, kept - 1)->size < 2 * size; kept--) {
        const struct row_file *last = file_at(log, kept - 1);
        GMappedFile *file = map_file(log->state_folder, last->name, last->checksum, &(struct error){0});
        if (!file) break;
        g_ptr_array_add(taken, file);
        size += last->size;
    }
    for (guint i = taken->len; i--;) draft_append(draft, log->state_folder, contents_of(taken->pdata[i]));
    return kept;
}

/* Ends the draft with the unfiled rows. A failure leaves the log's files and those rows as they were. */
static bool add_file(struct row_log *log, struct draft draft, struct checkpoint *checkpoint) {
    guint kept = take_in_small_files(log, &draft);
    draft_append(&draft, log->state_folder, buffer_text(&log->unfiled));
    draft.file.checksum = XXH3_64bits_digest(draft.checksum);
    XXH3_freeState(draft.checksum);
    struct error err;
    if (!checkpoint_file_end(draft.out, &err)) {
        checkpoint_fail(checkpoint, &err, errno);
        clear_file(&draft.file);
        return false;
    }
    g_array_set_size(log->files, kept);
    g_array_append_vals(log->files, &draft.file, 1);
    buffer_fini(&log->unfiled);
    return true;
}

bool row_log_save(struct row_log *log, const char *label, struct checkpoint *checkpoint, struct buffer *out) {
    struct draft first = log->first;
    log->first = (struct draft){0};
    if (!first.out) clear_file(&first.file);
    if (first.out && !add_file(log, first, checkpoint)) return false;
    if (log->unfiled.size > UNFILED_BYTES_MAX)
        add_file(log, (struct draft){.file.name = checkpoint_file_name(checkpoint, label)}, checkpoint);
    wire_put(out, log->files->len);
    for (guint i = 0; i < log->files->len; i++) {
        const struct row_file *file = file_at(log, i);
        wire_put_string(out, file->name);
        wire_put(out, file->checksum);
        checkpoint_add_file(checkpoint, file->name, file->size);
    }
    /* If there are more, the checkpoint has failed. */
    if (log->unfiled.size <= UNFILED_BYTES_MAX) buffer_add_text(out, buffer_text(&log->unfiled));
    return true;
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
