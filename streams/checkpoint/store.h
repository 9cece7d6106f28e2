/* A folder of checkpoints. One becomes current by a single rename, after it is on the disk; the one before it
 * is kept too. */
#ifndef WEIR_STREAMS_CHECKPOINT_STORE_H
#define WEIR_STREAMS_CHECKPOINT_STORE_H

#include "base/report/log.h"
#include "streams/checkpoint/checkpoint.h"

/* For a folder that several processes share. A checkpoint gets its name only once `commit` has accepted it,
 * which that does for no leader but the latest. If it fails, it may have accepted it all the same. */
struct store_term {
    uint64_t number;
    bool (*commit)(void *context, uint64_t checkpoint, struct error *err);
    void *context;
};

struct store {
    struct store_term term; /* Zeroed for a process that is alone. */
    bool is_in_doubt;       /* A commit has failed, and the term must end. */
    const char *path;
    int fd, lock_fd;
    uint64_t latest_number; /* Of any file, damaged or not. */
    uint64_t good_number;   /* Of the last that was read or written, or 0. */
};

/* With `to_write` it makes the folder if need be, and refuses one that another process is writing to. The
 * store must be closed even if this fails. */
bool store_open(struct store *store, const char *path, bool to_write, struct error *err);
/* The same for one of several, which keeps out only a process that is alone. */
bool store_share(struct store *store, const char *path, struct store_term term, struct error *err);
void store_close(struct store *store);
/* Sets `checkpoint` to the newest that is whole, or to NULL if the folder has never had one. Logs those that
 * are damaged, and fails if all are. */
bool store_load(struct store *store, const struct log *log, struct checkpoint **checkpoint,
                struct error *err);
bool store_save(struct store *store, const struct checkpoint *checkpoint, struct error *err);

/* That one and no other. */
struct checkpoint *store_load_exactly(const struct store *store, uint64_t number, struct error *err);

/* ---- Scratch files, by which hosts hand each other what is large. */

/* The caller frees the path with g_free(). */
char *store_scratch_path(const struct store *store, const char *format, ...) PRINTF_LIKE(2, 3);
/* Removes those of this term and of earlier ones. */
void store_sweep(const struct store *store);
/* For a new leader, before it sweeps: names the checkpoint that was committed last, if its writer could not.
 * Fails if the folder lacks it. */
bool store_settle(struct store *store, uint64_t term, uint64_t number, struct error *err);
bool store_write_share(const struct store *store, const struct checkpoint *share, uint32_t host,
                       struct error *err);
/* Adds its parts to the checkpoint, and removes its file. */
bool store_merge_share(const struct store *store, struct checkpoint *checkpoint, uint32_t host,
                       struct error *err);

#endif
