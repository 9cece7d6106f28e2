#include "streams/state/disk.h"

#include <glib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { DEFAULT_PERCENT = 90, STAT_BLOCK_BYTES = 512, SPARE_DIVISOR = 20 };
static const uint64_t AMPLE_BYTES = UINT64_C(1) << 30;

/* `seen` has the inodes that have been counted. Files come and go meanwhile, so one that is gone is no fault.
 */
static uint64_t bytes_under(const char *folder, const char *prefix, dev_t device, GHashTable *seen) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    uint64_t bytes = 0;
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (!g_str_has_prefix(name, prefix) || lstat(path, &status) || status.st_dev != device ||
            !g_hash_table_add(seen, GSIZE_TO_POINTER(status.st_ino)))
            continue;
        bytes += (uint64_t)status.st_blocks * STAT_BLOCK_BYTES;
        if (S_ISDIR(status.st_mode)) bytes += bytes_under(path, "", device, seen);
    }
    return bytes;
}

bool disk_measure(const char *folder, const char *prefix, struct disk_usage *usage) {
    struct statvfs disk;
    struct stat status;
    if (statvfs(folder, &disk) || !disk.f_blocks || stat(folder, &status)) return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    *usage = (struct disk_usage){(uint64_t)(disk.f_blocks - disk.f_bfree + disk.f_bavail) * disk.f_frsize,
                                 (uint64_t)disk.f_bavail * disk.f_frsize,
                                 bytes_under(folder, prefix, status.st_dev, seen)};
    return true;
}

/* A tenth of a large disk may be far more than weir has any use for, and it should not stop alerting because
 * others have filled the rest. What it needs is room for a compaction to write all its files once more. */
static uint64_t kept_free(struct disk_limit limit, struct disk_usage usage) {
    if (limit.percent) return usage.size / 100 * (100 - limit.percent);
    return MIN(usage.size / 100 * (100 - DEFAULT_PERCENT), MAX(usage.own, AMPLE_BYTES));
}

uint64_t disk_room(struct disk_limit limit, struct disk_usage usage, bool was_at_limit) {
    uint64_t kept = limit.bytes ? 0 : kept_free(limit, usage), room = usage.free - MIN(usage.free, kept);
    if (limit.bytes) room = MIN(room, limit.bytes - MIN(limit.bytes, usage.own));
    uint64_t spare = MIN(limit.bytes ? limit.bytes : kept, AMPLE_BYTES) / SPARE_DIVISOR;
    return was_at_limit && room < spare ? 0 : room;
}
