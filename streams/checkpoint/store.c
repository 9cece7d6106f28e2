#include "streams/checkpoint/store.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char PREFIX[] = "checkpoint-", PARTIAL[] = "checkpoint.partial";

struct file_name {
    char text[sizeof PREFIX + 20];
};

static struct file_name name_of(uint64_t number) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRIu64, PREFIX, number);
    return name;
}

/* The greatest number below `limit` that a file has, or 0. */
static uint64_t number_below(const struct store *store, uint64_t limit) {
    GDir *folder = g_dir_open(store->path, 0, NULL);
    guint64 greatest = 0, number = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (g_str_has_prefix(name, PREFIX) &&
            g_ascii_string_to_unsigned(name + strlen(PREFIX), 10, 1, INT64_MAX, &number, NULL) &&
            number < limit)
            greatest = MAX(greatest, number);
    }
    if (folder) g_dir_close(folder);
    return greatest;
}

bool store_open(struct store *store, const char *path, bool to_write, struct error *err) {
    *store = (struct store){.path = path, .fd = -1};
    if (to_write && g_mkdir_with_parents(path, 0700))
        return error_from_errno(err, "making the state folder %s", path);
    store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->fd < 0) return error_from_errno(err, "opening the state folder %s", path);
    if (to_write && flock(store->fd, LOCK_EX | LOCK_NB)) {
        return errno == EWOULDBLOCK ? error_set(err,
                                                "another weir is using the state folder %s; stop it, or give "
                                                "this one a `state` of its own",
                                                path)
                                    : error_from_errno(err, "locking the state folder %s", path);
    }
    store->latest_number = number_below(store, UINT64_MAX);
    return true;
}

void store_close(struct store *store) {
    if (store->path && store->fd >= 0) close(store->fd);
}

/* A file that cannot be opened may be whole, so that is `fatal` and no reason to go back. */
static struct checkpoint *load(const struct store *store, uint64_t number, bool *fatal, struct error *err) {
    int fd = openat(store->fd, name_of(number).text, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    void *bytes = fd < 0 || fstat(fd, &status) ? MAP_FAILED
                  : status.st_size
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0)
                      : (void *)"";
    *fatal = bytes == MAP_FAILED;
    if (*fatal) error_from_errno(err, "it cannot be read");
    if (fd >= 0) close(fd);
    if (*fatal) return NULL;
    struct text mapping = {bytes, (size_t)status.st_size};
    struct checkpoint *checkpoint = checkpoint_parse(mapping, fatal, err);
    if (checkpoint) checkpoint->mapping = mapping;
    if (!checkpoint && mapping.size) munmap(bytes, mapping.size);
    return checkpoint;
}

bool store_load(struct store *store, const struct log *log, struct checkpoint **checkpoint,
                struct error *err) {
    *checkpoint = NULL;
    for (uint64_t number = store->latest_number; number; number = number_below(store, number)) {
        bool fatal = false;
        if ((*checkpoint = load(store, number, &fatal, err))) {
            store->good_number = number;
            if (number != store->latest_number)
                log_write(log, LOG_ERROR, "going back to %s/%s: alerts since then may be sent again",
                          store->path, name_of(number).text);
            return true;
        }
        if (fatal) return error_wrap(err, "%s/%s", store->path, name_of(number).text);
        log_write(log, LOG_ERROR, "%s/%s is damaged: %s", store->path, name_of(number).text, err->message);
    }
    return !store->latest_number ||
           error_set(err,
                     "no checkpoint in %s is usable; restore the folder from a backup, or move it away to "
                     "start afresh, without the matches in progress",
                     store->path);
}

bool store_save(struct store *store, const struct checkpoint *checkpoint, struct error *err) {
    int fd = openat(store->fd, PARTIAL, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok =
        (fd >= 0 && checkpoint_write(checkpoint, fd) && !fsync(fd) &&
         !renameat(store->fd, PARTIAL, store->fd, name_of(checkpoint->number).text) && !fsync(store->fd)) ||
        error_from_errno(err, "writing a checkpoint to %s", store->path);
    if (fd >= 0) close(fd);
    if (!ok) {
        unlinkat(store->fd, PARTIAL, 0);
        return false;
    }
    for (uint64_t number = checkpoint->number; (number = number_below(store, number));) {
        if (number != store->good_number) unlinkat(store->fd, name_of(number).text, 0);
    }
    store->good_number = checkpoint->number;
    return true;
}
