/* A sorted map of byte strings on disk, which is part of checkpoints. It belongs to one task.
 *
 * Changes are gathered in memory until something is read, or database_write() is called. No file is made
 * before that. A checkpoint holds the changes since the last snapshot itself while they are few. Otherwise
 * another thread writes them and takes a new snapshot, of which only the new files are added to the state
 * folder.
 *
 * No call returns an error. On a full disk a call waits until there is room. Any other failure is reported to
 * the owner, who must stop: reads then find nothing, and no checkpoint with this database can be stored. */
#ifndef WEIR_STREAMS_STATE_DATABASE_H
#define WEIR_STREAMS_STATE_DATABASE_H

#include "base/report/log.h"
#include "streams/api/operator.h"

struct database_folders {
    const char *state; /* NULL if there are no checkpoints. */
    const char *work;  /* Where its own files go. NULL for the machine's temporary folder. */
};

/* It borrows all but the name. */
struct database_options {
    const char *name; /* Of letters, digits and hyphens. No two of one job have the same. */
    struct database_folders folders;
    size_t memory_bytes; /* For its buffers and its cache, once it has files. */
    const struct log *log;
    /* Its job is failed with the database, and a stop ends a wait for room. NULL outside a job. */
    struct stage *stage;
};

struct database;
struct database_cursor;

/* It starts as the checkpoint has the database of that name, or empty. The checkpoint may be NULL, and is not
 * needed after the call. Returns NULL on failure. */
struct database *database_open(const struct database_options *options, const struct checkpoint *checkpoint,
                               struct error *err);
/* Accepts NULL. Every scan must have ended. */
void database_close(struct database *database);
/* For an owner who finds that its contents make no sense. */
void database_fail(struct database *database, const struct error *err);
/* The first failure, or NULL. */
const struct error *database_failure(const struct database *database);

void database_put(struct database *database, struct text key, struct text value);
void database_delete(struct database *database, struct text key);
/* The keys from `from` on that are before `until`. Its cost does not depend on how many they are. */
void database_delete_range(struct database *database, struct text from, struct text until);
/* The memory that gathered changes take, with those that a checkpoint is writing. */
size_t database_unwritten_bytes(const struct database *database);
/* Whether a checkpoint is taking a snapshot. A write would wait for that, and so would a read after a change.
 */
bool database_is_busy(struct database *database);
void database_write(struct database *database);
/* The same without waiting: false if it is busy, the disk is full or it has failed. After a success, reads do
 * not wait either, until the next change or checkpoint. */
bool database_try_write(struct database *database);
/* Has another thread rewrite the files without what is deleted, which otherwise waits for further writes.
 * False if it cannot start now. */
bool database_compact(struct database *database);

/* Replaces the contents of `value` if the key is there. */
bool database_get(struct database *database, struct text key, struct buffer *value);
/* The keys from `from` on that are before `until`, as they are now: later changes are not seen. */
struct database_cursor *database_scan(struct database *database, struct text from, struct text until);
/* The same, the last first. */
struct database_cursor *database_scan_back(struct database *database, struct text from, struct text until);
/* The texts last until the next call. */
bool database_next(struct database_cursor *cursor, struct text *key, struct text *value);
void database_end_scan(struct database_cursor *cursor);

/* Adds the database as it is now. Call it at every barrier, before stage_barrier(), and not during a scan.
 * The checkpoint is not complete until the other thread has finished, and cannot be stored if that fails. */
void database_save(struct database *database, struct checkpoint *checkpoint);

#endif
