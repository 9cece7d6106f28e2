/* How much more may be written to a disk under a limit. */
#ifndef WEIR_STREAMS_STATE_DISK_H
#define WEIR_STREAMS_STATE_DISK_H

#include <stdbool.h>
#include <stdint.h>

/* At most one is set. With neither, the limit is the default. */
struct disk_limit {
    uint64_t bytes;   /* For weir's own files. */
    unsigned percent; /* How full the disk may be, whoever has filled it. */
};

/* In bytes. As in `df`, what only root may write is neither part of the size nor free. */
struct disk_usage {
    uint64_t size, free;
    uint64_t own; /* Of weir's files. */
};

/* Its own files are those in and under the folder's entries whose names start with `prefix`. A file with
 * several names counts once. False if the file system does not tell its size. */
bool disk_measure(const char *folder, const char *prefix, struct disk_usage *usage);
/* Zero at the limit. Once it `was_at_limit`, it stays so until there is some room to spare. */
uint64_t disk_room(struct disk_limit limit, struct disk_usage usage, bool was_at_limit);

#endif
