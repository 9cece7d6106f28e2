#include "streams/order/spill_file.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "streams/transport/batch.h"

static bool fail(struct error *err) {
    return error_from_errno(err, "keeping events in a temporary file in %s (TMPDIR chooses the folder)",
                            g_get_tmp_dir());
}

FILE *temporary_file_open(void) {
    char *path = g_build_filename(g_get_tmp_dir(), "weir-XXXXXX", NULL);
    int fd = g_mkstemp(path);
    FILE *file = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w+") : NULL;
    if (!file && fd >= 0) close(fd);
    g_free(path);
    return file;
}

struct spill_file *spill_file_new(unsigned level, struct error *err) {
    FILE *file = temporary_file_open();
    if (!file) {
        fail(err);
        return NULL;
    }
    enum { BUFFER_BYTES = 32 * 1024 };
    struct spill_file *run = alloc_bytes(sizeof *run + BUFFER_BYTES);
    *run = (struct spill_file){.file = file, .level = level};
    setvbuf(file, (char *)(run + 1), _IOFBF, BUFFER_BYTES);
    return run;
}

void spill_file_free(struct spill_file *run) {
    fclose(run->file);
    buffer_fini(&run->data);
    free(run);
}

bool spill_file_write(struct spill_file *run, const struct record *record, struct error *err) {
    struct batch_item item = {
        ITEM_RECORD, (uint32_t)record->size, record->time, {record->rank[0], record->rank[1]}};
    run->unread++;
    return (fwrite_unlocked(&item, sizeof item, 1, run->file) &&
            fwrite_unlocked(record->data, 1, record->size, run->file) == record->size) ||
           fail(err);
}

bool spill_file_rewind(struct spill_file *run, struct error *err) {
    if (fflush(run->file) || fseek(run->file, 0, SEEK_SET)) return fail(err);
    return spill_file_advance(run, err);
}

bool spill_file_visit(const struct spill_file *run, void (*visit)(void *context, const struct record *record),
                      void *context, struct error *err) {
    struct spill_file ahead = {.file = run->file, .unread = run->unread, .head = run->head};
    off_t place = ftello(run->file);
    bool ok = true;
    while (ok && ahead.head.data) {
        visit(context, &ahead.head);
        ok = spill_file_advance(&ahead, err);
    }
    buffer_fini(&ahead.data);
    return ok && (!fseeko(run->file, place, SEEK_SET) || fail(err));
}

bool spill_file_advance(struct spill_file *run, struct error *err) {
    run->head.data = NULL;
    if (!run->unread) return true;
    struct batch_item item;
    if (!fread_unlocked(&item, sizeof item, 1, run->file)) return fail(err);
    char *data = buffer_room(&run->data, (size_t)item.size + 1);
    if (fread_unlocked(data, 1, item.size, run->file) != item.size) return fail(err);
    run->head = (struct record){item.time, {item.rank[0], item.rank[1]}, data, item.size};
    run->unread--;
    return true;
}
