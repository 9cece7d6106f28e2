#include "streams/state/work_folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char WORK_FOLDER_PREFIX[] = "weir-work-";
static const char LOCK[] = "in-use", UNNAMED_LOCK[] = "new";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void remove_folder(const char *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void remove_if_abandoned(const char *path) {
    struct stat status;
    if (lstat(path, &status) || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return;
    g_autofree char *lock = g_build_filename(path, LOCK, NULL);
    int fd = open(lock, O_RDWR | O_CLOEXEC);
    if (fd < 0) return;
    if (!flock(fd, LOCK_EX | LOCK_NB)) remove_folder(path);
    close(fd);
}

/* The lock gets its name only once it is held, so a folder that is still being made is not taken for
 * abandoned. */
static bool hold(struct work_folder *folder) {
    g_autofree char *unnamed = g_build_filename(folder->path, UNNAMED_LOCK, NULL);
    g_autofree char *named = g_build_filename(folder->path, LOCK, NULL);
    folder->lock_fd = open(unnamed, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return folder->lock_fd >= 0 && !flock(folder->lock_fd, LOCK_EX) && !rename(unnamed, named);
}

const char *work_folder_default_parent(void) {
    const char *named = g_getenv("TMPDIR");
    return named && *named ? named : "/var/tmp";
}

void work_folders_sweep(const char *parent) {
    g_autoptr(GDir) others = g_dir_open(parent, 0, NULL);
    for (const char *name; others && (name = g_dir_read_name(others));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        if (g_str_has_prefix(name, WORK_FOLDER_PREFIX)) remove_if_abandoned(path);
    }
}

bool work_folder_make(struct work_folder *folder, const char *parent, struct error *err) {
    if (!parent) parent = work_folder_default_parent();
    work_folders_sweep(parent);
    *folder = (struct work_folder){g_strdup_printf("%s/%sXXXXXX", parent, WORK_FOLDER_PREFIX), -1};
    if (g_mkdtemp(folder->path) && hold(folder)) return true;
    error_from_errno(err, "making a folder in %s", parent);
    work_folder_close(folder);
    return false;
}

void work_folder_close(struct work_folder *folder) {
    if (!folder->path) return;
    remove_folder(folder->path);
    if (folder->lock_fd >= 0) close(folder->lock_fd);
    g_free(g_steal_pointer(&folder->path));
}
