#include "streams/checkpoint/store.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "streams/checkpoint/files.h"

static const char PREFIX[] = "checkpoint-", PARTIAL[] = "checkpoint.partial", SCRATCH[] = "scratch-",
                  LOCK[] = "lock";

struct file_name {
    char text[64];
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

static bool refuse_as_used(const struct store *store, struct error *err) {
    return error_set(
        err, "another weir is using the state folder %s; stop it, or give this one a `state` of its own",
        store->path);
}

/* An NFS client keeps the lock of a folder to itself. It sends that of a regular file to the server, and then
 * wants the file open for writing if the lock is exclusive, and for reading if it is shared. The file is
 * never removed, or two processes could each lock another file of that name.
 *
 * The folder is locked too where that can be done. This keeps out a release that locks only the folder, and a
 * second process on this machine even if someone has removed the file. */
static bool lock_folder(struct store *store, int lock, struct error *err) {
    if (flock(store->fd, lock | LOCK_NB) && errno == EWOULDBLOCK) return refuse_as_used(store, err);
    store->lock_fd =
        openat(store->fd, LOCK, (lock == LOCK_EX ? O_RDWR : O_RDONLY) | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd >= 0 && !flock(store->lock_fd, lock | LOCK_NB)) return true;
    return errno == EWOULDBLOCK ? refuse_as_used(store, err)
                                : error_from_errno(err, "locking %s/%s", store->path, LOCK);
}

/* `lock` is an operation of flock(), or 0 for a reader. */
static bool open_folder(struct store *store, const char *path, int lock, struct error *err) {
    *store = (struct store){.path = path, .fd = -1, .lock_fd = -1};
    if (lock && g_mkdir_with_parents(path, 0700))
        return error_from_errno(err, "making the state folder %s", path);
    store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->fd < 0) return error_from_errno(err, "opening the state folder %s", path);
    if (lock && !lock_folder(store, lock, err)) return false;
    store->latest_number = number_below(store, UINT64_MAX);
    return true;
}

bool store_open(struct store *store, const char *path, bool to_write, struct error *err) {
    return open_folder(store, path, to_write ? LOCK_EX : 0, err);
}

bool store_share(struct store *store, const char *path, struct store_term term, struct error *err) {
    bool ok = open_folder(store, path, LOCK_SH, err);
    store->term = term;
    return ok;
}

void store_close(struct store *store) {
    if (!store->path) return;
    if (store->lock_fd >= 0) close(store->lock_fd);
    if (store->fd >= 0) close(store->fd);
}

/* A file that cannot be opened may be whole, so that is `fatal` and no reason to go back. */
static struct checkpoint *load(const struct store *store, const char *name, bool *fatal, struct error *err) {
    int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC);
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
        *checkpoint = load(store, name_of(number).text, &fatal, err);
        if (*checkpoint && !checkpoint_files_check(*checkpoint, store->path, err))
            checkpoint_free(g_steal_pointer(checkpoint));
        if (*checkpoint) {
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

struct checkpoint *store_load_exactly(const struct store *store, uint64_t number, struct error *err) {
    struct checkpoint *checkpoint = load(store, name_of(number).text, &(bool){false}, err);
    if (!checkpoint) error_wrap(err, "%s/%s", store->path, name_of(number).text);
    return checkpoint;
}

/* On failure, errno is the cause. */
static bool write_file(const struct store *store, const char *name, const struct checkpoint *checkpoint,
                       struct error *err) {
    if (checkpoint->failure_cause) {
        error_set(err, "writing a checkpoint to %s: %s", store->path, checkpoint->failure.message);
        errno = checkpoint->failure_cause;
        return false;
    }
    int fd = openat(store->fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && checkpoint_write(checkpoint, fd) && !fsync(fd);
    int cause = errno;
    if (!ok) error_from_errno(err, "writing a checkpoint to %s", store->path);
    if (fd >= 0) close(fd);
    if (!ok) unlinkat(store->fd, name, 0);
    errno = cause;
    return ok;
}

/* A checkpoint that is being written is the share of host 0. */
static struct file_name share_name(uint64_t term, uint64_t number, uint32_t host) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRIu64 "-%" PRIu64 "-%u", SCRATCH, term, number, host);
    return name;
}

static bool give_name(const struct store *store, const char *draft, uint64_t number, struct error *err) {
    return (!renameat(store->fd, draft, store->fd, name_of(number).text) && !fsync(store->fd)) ||
           error_from_errno(err, "writing a checkpoint to %s", store->path);
}

static bool save_in_term(struct store *store, const struct checkpoint *checkpoint, struct error *err) {
    struct file_name draft = share_name(store->term.number, checkpoint->number, 0);
    if (!write_file(store, draft.text, checkpoint, err)) return false;
    if (fsync(store->fd)) return error_from_errno(err, "writing a checkpoint to %s", store->path);
    store->is_in_doubt = !store->term.commit(store->term.context, checkpoint->number, err) ||
                         !give_name(store, draft.text, checkpoint->number, err);
    return !store->is_in_doubt;
}

static void sweep_files(const struct store *store, const struct checkpoint *latest) {
    struct checkpoint *earlier =
        store->good_number ? store_load_exactly(store, store->good_number, &(struct error){0}) : NULL;
    checkpoint_files_sweep(store->path, latest, earlier);
    checkpoint_free(earlier);
}

bool store_save(struct store *store, const struct checkpoint *checkpoint, struct error *err) {
    if (store->term.commit ? !save_in_term(store, checkpoint, err)
                           : !write_file(store, PARTIAL, checkpoint, err) ||
                                 !give_name(store, PARTIAL, checkpoint->number, err))
        return false;
    for (uint64_t number = checkpoint->number; (number = number_below(store, number));) {
        if (number != store->good_number) unlinkat(store->fd, name_of(number).text, 0);
    }
    sweep_files(store, checkpoint);
    store->good_number = checkpoint->number;
    return true;
}

char *store_scratch_path(const struct store *store, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *name = g_strdup_vprintf(format, arguments),
         *path = g_strdup_printf("%s/%s%" PRIu64 "-%s", store->path, SCRATCH, store->term.number, name);
    va_end(arguments);
    g_free(name);
    return path;
}

void store_sweep(const struct store *store) {
    GDir *folder = g_dir_open(store->path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (g_str_has_prefix(name, SCRATCH) &&
            g_ascii_strtoull(name + strlen(SCRATCH), NULL, 10) <= store->term.number)
            unlinkat(store->fd, name, 0);
    }
    if (folder) g_dir_close(folder);
}

bool store_settle(struct store *store, uint64_t term, uint64_t number, struct error *err) {
    if (store->latest_number >= number) return true;
    give_name(store, share_name(term, number, 0).text, number, err);
    store->latest_number = number_below(store, UINT64_MAX);
    return store->latest_number >= number || error_set(err, "%s lacks %s", store->path, name_of(number).text);
}

bool store_write_share(const struct store *store, const struct checkpoint *share, uint32_t host,
                       struct error *err) {
    return write_file(store, share_name(store->term.number, share->number, host).text, share, err);
}

bool store_merge_share(const struct store *store, struct checkpoint *checkpoint, uint32_t host,
                       struct error *err) {
    struct file_name name = share_name(store->term.number, checkpoint->number, host);
    struct checkpoint *share = load(store, name.text, &(bool){false}, err);
    unlinkat(store->fd, name.text, 0);
    if (share) checkpoint_merge(checkpoint, share);
    return share || error_wrap(err, "%s/%s", store->path, name.text);
}
