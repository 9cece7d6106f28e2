#include "connectors/file/append.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BYTES = 256 * 1024 };
static const event_time FULL_PIPE_WAIT = 5 * MILLISECOND;

struct appender {
    const char *path;
    struct delivery_context *delivery;
    int fd;
    struct stat opened;
    bool is_torn;   /* The file was found to end within a line. */
    size_t written; /* Of the oldest entry. */
    int sync_errno; /* If lines that were written may not have reached the disk. */
    struct buffer lines;
};

/* A pipe or a terminal has nothing to sync. */
static void sync_file(struct appender *appender) {
    if (appender->fd >= 0 && S_ISREG(appender->opened.st_mode) && fdatasync(appender->fd))
        appender->sync_errno = errno;
}

static bool ends_within_line(const char *path, const struct stat *file) {
    char last = '\n';
    int fd = S_ISREG(file->st_mode) && file->st_size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) return false;
    bool is_read = pread(fd, &last, 1, file->st_size - 1) == 1;
    close(fd);
    return is_read && last != '\n';
}

static bool follow_path(struct appender *appender) {
    struct stat named;
    if (appender->fd >= 0 && !stat(appender->path, &named) && named.st_dev == appender->opened.st_dev &&
        named.st_ino == appender->opened.st_ino) {
        if (S_ISREG(named.st_mode) && !named.st_size) appender->written = appender->is_torn = false;
        return true;
    }
    sync_file(appender);
    if (appender->fd >= 0) close(appender->fd);
    appender->fd =
        open(appender->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0640);
    if (appender->fd < 0 || fstat(appender->fd, &appender->opened)) return false;
    appender->written = 0;
    appender->is_torn = ends_within_line(appender->path, &appender->opened);
    return true;
}

/* A short write leaves `written` where the next must go on. */
static bool write_lines(struct appender *appender) {
    struct outbox_entry *oldest = outbox_first(appender->delivery->outbox);
    struct buffer *lines = &appender->lines;
    if (appender->is_torn && write(appender->fd, "\n", 1) < 0) return false;
    appender->is_torn = false;
    lines->size = 0;
    for (struct outbox_entry *entry = oldest; entry && lines->size < WRITE_BYTES;
         entry = outbox_next(entry)) {
        buffer_add_text(lines, entry->body);
        buffer_add_char(lines, '\n');
    }
    ssize_t size =
        oldest ? write(appender->fd, lines->data + appender->written, lines->size - appender->written) : 0;
    if (size < 0) return false;
    delivery_answered(appender->delivery);
    appender->written += (size_t)size;
    for (; oldest && appender->written > oldest->body.size;
         oldest = outbox_first(appender->delivery->outbox)) {
        appender->written -= oldest->body.size + 1;
        delivery_succeeded(appender->delivery, oldest);
    }
    return true;
}

/* It opens the file before there is a record, so that a wrong path shows at once. */
static event_time append(void *self) {
    struct appender *appender = self;
    const struct outbox *outbox = appender->delivery->outbox;
    if (!outbox_size(outbox).count && appender->fd >= 0) return TIME_MAX;
    if (follow_path(appender) && write_lines(appender)) return outbox_size(outbox).count ? 0 : TIME_MAX;
    if (errno == EAGAIN) return FULL_PIPE_WAIT;
    struct error err;
    error_from_errno(&err, "writing %s", appender->path);
    delivery_failed(appender->delivery, err.message, 0);
    return 0;
}

/* A line that has been begun is finished. */
static void skip(void *self) {
    const struct appender *appender = self;
    struct outbox *outbox = appender->delivery->outbox;
    for (struct outbox_entry *entry;
         (entry = appender->written ? outbox_next(outbox_first(outbox)) : outbox_first(outbox));)
        outbox_remove(outbox, entry);
}

/* Lines that may be lost must not be passed by a checkpoint, so that a restart writes them again. */
static bool save(void *self, struct checkpoint *checkpoint, struct error *err) {
    (void)checkpoint;
    struct appender *appender = self;
    sync_file(appender);
    errno = appender->sync_errno;
    return !appender->sync_errno || error_from_errno(err, "syncing %s", appender->path);
}

static void *open_appender(const void *path, struct delivery_context *delivery, struct error *err) {
    (void)err;
    struct appender *appender = alloc_bytes(sizeof *appender);
    *appender = (struct appender){.path = path, .delivery = delivery, .fd = -1};
    return appender;
}

static void close_appender(void *self) {
    struct appender *appender = self;
    if (appender->fd >= 0) close(appender->fd);
    buffer_fini(&appender->lines);
    free(appender);
}

const struct destination_type file_destination = {
    .open = open_appender, .close = close_appender, .send = append, .skip = skip, .save = save};
