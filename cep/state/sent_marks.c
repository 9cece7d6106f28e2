#include "cep/state/sent_marks.h"

#include <endian.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory/alloc.h"

static const char PREFIX[] = "sent-";
/* With its sign flipped, a file of zeros holds TIME_MIN. */
static const uint64_t SIGN = UINT64_C(1) << 63;

struct sent_mark {
    int fd;
    event_time time;
};

static event_time read_mark(int fd) {
    uint64_t stored = 0;
    return pread(fd, &stored, sizeof stored, 0) == sizeof stored ? (event_time)(le64toh(stored) ^ SIGN)
                                                                 : TIME_MIN;
}

/* A full disk does not stop the start. Room is taken if there is any, so that later writes need none. */
struct sent_mark *sent_mark_open(const char *folder, uint32_t task, struct error *err) {
    char *path = g_strdup_printf("%s/%s%u", folder, PREFIX, task);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) error_from_errno(err, "opening %s", path);
    g_free(path);
    if (fd < 0) return NULL;
    posix_fallocate(fd, 0, sizeof(uint64_t));
    struct sent_mark *mark = alloc_bytes(sizeof *mark);
    *mark = (struct sent_mark){fd, read_mark(fd)};
    return mark;
}

void sent_mark_close(struct sent_mark *mark) {
    if (mark) close(mark->fd);
    free(mark);
}

void sent_mark_cover(struct sent_mark *mark, event_time alert, event_time watermark) {
    if (alert <= mark->time || watermark == TIME_MAX) return;
    event_time time = time_max(alert, watermark - 1);
    uint64_t stored = htole64((uint64_t)time ^ SIGN);
    if (pwrite(mark->fd, &stored, sizeof stored, 0) == sizeof stored) mark->time = time;
}

static GPtrArray *list_marks(const char *folder) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    GDir *entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (g_str_has_prefix(name, PREFIX)) g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    if (entries) g_dir_close(entries);
    return paths;
}

event_time sent_marks_latest(const char *folder) {
    GPtrArray *paths = list_marks(folder);
    event_time latest = TIME_MIN;
    for (guint i = 0; i < paths->len; i++) {
        int fd = open(paths->pdata[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0) continue;
        latest = time_max(latest, read_mark(fd));
        close(fd);
    }
    g_ptr_array_unref(paths);
    return latest;
}

void sent_marks_remove(const char *folder) {
    GPtrArray *paths = list_marks(folder);
    for (guint i = 0; i < paths->len; i++) unlink(paths->pdata[i]);
    g_ptr_array_unref(paths);
}
