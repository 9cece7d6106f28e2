/* Preloaded into weir, it stands between it and the disk of the folder $TEST_DISK. tests/disk.py steers it
 * through files in $TEST_DISK_CONTROL:
 *
 *     room    "SIZE FREE" in bytes, which statvfs() reports. With nothing free, writes fail with ENOSPC.
 *     kill    The start of a thread's name. The process is killed when such a thread next writes a table
 * file. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TEXT_MAX = 64 };

static bool read_control(const char *name, char text[TEXT_MAX]) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("TEST_DISK_CONTROL"), name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    ssize_t size = read(fd, text, TEXT_MAX - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool starts_with(const char *text, const char *start) {
    return start && strncmp(text, start, strlen(start)) == 0;
}

/* A path that does not exist yet is resolved as far as it does. */
static bool is_on_disk(const char *path) {
    char real[PATH_MAX] = "";
    return (realpath(path, real) || errno == ENOENT) && starts_with(real, getenv("TEST_DISK"));
}

static bool read_room(unsigned long *size, unsigned long *free_bytes) {
    char text[TEXT_MAX], *rest = NULL;
    if (!read_control("room", text)) return false;
    *size = strtoul(text, &rest, 10);
    *free_bytes = strtoul(rest, NULL, 10);
    return true;
}

static bool is_full(void) {
    unsigned long size = 0, free_bytes = 0;
    if (!read_room(&size, &free_bytes) || free_bytes) return false;
    errno = ENOSPC;
    return true;
}

static bool refuses(int fd) {
    char link[TEXT_MAX], path[PATH_MAX] = "", victim[TEXT_MAX], thread[TEXT_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !starts_with(path, getenv("TEST_DISK"))) return false;
    prctl(PR_GET_NAME, thread);
    if (strstr(path, ".sst") && read_control("kill", victim) && starts_with(thread, victim)) raise(SIGKILL);
    return is_full();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
ssize_t write(int fd, const void *bytes, size_t size) {
    return refuses(fd) ? -1 : syscall(SYS_write, fd, bytes, size);
}

ssize_t writev(int fd, const struct iovec *pieces, int count) {
    return refuses(fd) ? -1 : syscall(SYS_writev, fd, pieces, count);
}

ssize_t sendfile(int to, int from, off_t *offset, size_t size) {
    return refuses(to) ? -1 : syscall(SYS_sendfile, to, from, offset, size);
}

int mkdir(const char *path, mode_t mode) {
    return access(path, F_OK) && is_on_disk(path) && is_full() ? -1 : mkdirat(AT_FDCWD, path, mode);
}

int statvfs(const char *path, struct statvfs *disk) {
    int (*real)(const char *, struct statvfs *) = dlsym(RTLD_NEXT, "statvfs");
    unsigned long size = 0, free_bytes = 0;
    if (real(path, disk)) return -1;
    if (is_on_disk(path) && read_room(&size, &free_bytes)) {
        disk->f_blocks = size / disk->f_frsize;
        disk->f_bfree = disk->f_bavail = free_bytes / disk->f_frsize;
    }
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
