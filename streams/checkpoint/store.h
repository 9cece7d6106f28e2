/* A folder of checkpoints. One becomes current by a single rename, after it is on the disk; the one before it
 * is kept too. */
#ifndef WEIR_STREAMS_CHECKPOINT_STORE_H
#define WEIR_STREAMS_CHECKPOINT_STORE_H

#include "base/report/log.h"
#include "streams/checkpoint/checkpoint.h"

struct store {
    const char *path;
    int fd;
    uint64_t latest_number; /* Of any file, damaged or not. */
    uint64_t good_number;   /* Of the last that was read or written, or 0. */
};

/* With `to_write` it makes the folder if need be, and refuses one that another process is writing to. The
 * store must be closed even if this fails. */
bool store_open(struct store *store, const char *path, bool to_write, struct error *err);
void store_close(struct store *store);
/* Sets `checkpoint` to the newest that is whole, or to NULL if the folder has never had one. Logs those that
 * are damaged, and fails if all are. */
bool store_load(struct store *store, const struct log *log, struct checkpoint **checkpoint,
                struct error *err);
bool store_save(struct store *store, const struct checkpoint *checkpoint, struct error *err);

#endif
