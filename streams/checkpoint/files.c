#include "streams/checkpoint/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static const char FOLDER[] = "files", PART[] = "file";

char *checkpoint_file_name(const struct checkpoint *checkpoint, const char *label) {
    return g_strdup_printf("%" PRIu64 "-%s", checkpoint->number, label);
}

char *checkpoint_file_path(const char *state_folder, const char *name) {
    return g_build_filename(state_folder, FOLDER, name, NULL);
}

static uint64_t brought_by(const char *name) {
    return g_ascii_strtoull(name, NULL, 10);
}

static bool copy_file(const char *from, const char *to) {
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t size = out < 0 ? -1 : 1;
    while (size > 0) size = sendfile(out, in, NULL, 1 << 30);
    bool ok = !size && !fsync(out);
    int cause = errno;
    if (in >= 0) close(in);
    if (out >= 0) close(out);
    if (out >= 0 && !ok) unlink(to);
    errno = cause;
    return ok;
}

static bool link_or_copy(const char *from, const char *to, struct error *err) {
    return !link(from, to) || copy_file(from, to) || error_from_errno(err, "copying %s to %s", from, to);
}

bool checkpoint_file_keep(const char *state_folder, const char *name, const char *path, struct error *err) {
    g_autofree char *folder = checkpoint_file_path(state_folder, NULL);
    g_autofree char *kept = checkpoint_file_path(state_folder, name);
    if (g_mkdir_with_parents(folder, 0700)) return error_from_errno(err, "making %s", folder);
    return link_or_copy(path, kept, err);
}

bool checkpoint_file_fetch(const char *state_folder, const char *name, const char *path, struct error *err) {
    g_autofree char *kept = checkpoint_file_path(state_folder, name);
    return link_or_copy(kept, path, err);
}

bool checkpoint_files_sync(const char *state_folder, struct error *err) {
    g_autofree char *folder = checkpoint_file_path(state_folder, NULL);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && !fsync(fd)) || error_from_errno(err, "writing to %s", folder);
    if (fd >= 0) close(fd);
    return ok;
}

static bool write_all(int fd, struct text bytes) {
    for (ssize_t size; bytes.size; bytes = (struct text){bytes.data + size, bytes.size - (size_t)size}) {
        if ((size = write(fd, bytes.data, bytes.size)) < 0) return false;
    }
    return true;
}

struct checkpoint_file {
    const char *state_folder;
    char *path;
    int fd, cause;
};

struct checkpoint_file *checkpoint_file_begin(const char *state_folder, const char *name) {
    struct checkpoint_file *file = g_new(struct checkpoint_file, 1);
    g_autofree char *folder = checkpoint_file_path(state_folder, NULL);
    char *path = checkpoint_file_path(state_folder, name);
    int fd =
        g_mkdir_with_parents(folder, 0700) ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    *file = (struct checkpoint_file){state_folder, path, fd, fd < 0 ? errno : 0};
    return file;
}

void checkpoint_file_append(struct checkpoint_file *file, struct text bytes) {
    if (!file->cause && !write_all(file->fd, bytes)) file->cause = errno;
}

bool checkpoint_file_end(struct checkpoint_file *file, struct error *err) {
    errno = file->cause;
    bool ok = !file->cause && !fsync(file->fd) ? checkpoint_files_sync(file->state_folder, err)
                                               : error_from_errno(err, "writing %s", file->path);
    int cause = errno;
    if (file->fd >= 0) close(file->fd);
    if (file->fd >= 0 && !ok) unlink(file->path);
    g_free(file->path);
    g_free(file);
    errno = cause;
    return ok;
}

void checkpoint_add_file(struct checkpoint *checkpoint, const char *name, uint64_t size) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    wire_put_string(out, name);
    wire_put(out, size);
}

struct named_file {
    const char *name;
    uint64_t size;
};

static bool next_file(const struct checkpoint *checkpoint, size_t *cursor, struct named_file *file) {
    struct wire wire;
    if (!checkpoint_next(checkpoint, PART, cursor, &wire)) return false;
    file->name = wire_get_string(&wire);
    file->size = wire_get(&wire);
    return true;
}

struct file_bytes checkpoint_file_bytes(const struct checkpoint *checkpoint) {
    struct file_bytes bytes = {0};
    struct named_file file;
    for (size_t cursor = 0; next_file(checkpoint, &cursor, &file);) {
        bytes.all += file.size;
        if (brought_by(file.name) == checkpoint->number) bytes.brought += file.size;
    }
    return bytes;
}

bool checkpoint_files_check(const struct checkpoint *checkpoint, const char *state_folder,
                            struct error *err) {
    struct named_file file;
    for (size_t cursor = 0; next_file(checkpoint, &cursor, &file);) {
        g_autofree char *path = checkpoint_file_path(state_folder, file.name);
        struct stat status;
        if (stat(path, &status)) return error_from_errno(err, "it needs %s", path);
        if ((uint64_t)status.st_size != file.size)
            return error_set(err, "%s has %jd bytes, and should have %" PRIu64, path,
                             (intmax_t)status.st_size, file.size);
    }
    return true;
}

/* In a cluster, a leader that has been deposed may sweep while its successor's nodes bring new files. */
void checkpoint_files_sweep(const char *state_folder, const struct checkpoint *latest,
                            const struct checkpoint *earlier) {
    g_autofree char *path = checkpoint_file_path(state_folder, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    struct named_file file;
    for (size_t cursor = 0; next_file(latest, &cursor, &file);) g_hash_table_add(named, (char *)file.name);
    for (size_t cursor = 0; next_file(earlier, &cursor, &file);) g_hash_table_add(named, (char *)file.name);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (brought_by(name) > latest->number || g_hash_table_contains(named, name)) continue;
        g_autofree char *unused = checkpoint_file_path(state_folder, name);
        unlink(unused);
    }
}
