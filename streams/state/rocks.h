/* RocksDB, with the settings that weir runs it with. It keeps no log of its own, since a crash goes back to a
 * checkpoint. Any thread may read and write. */
#ifndef WEIR_STREAMS_STATE_ROCKS_H
#define WEIR_STREAMS_STATE_ROCKS_H

#include "base/report/error.h"
#include "streams/state/changes.h"

struct rocks;
struct rocks_cursor;

/* Makes the database unless the folder has one. A function that fails sets errno to ENOSPC if the disk is
 * full, and otherwise to EIO. After ENOSPC it can still be read, but may never take a write again. */
struct rocks *rocks_open(const char *folder, size_t memory_bytes, struct error *err);
/* Accepts NULL. What is not in a snapshot is lost. */
void rocks_close(struct rocks *rocks);

/* After a failure some of them may have been made. It does no harm to apply the whole list again. */
bool rocks_apply(struct rocks *rocks, struct text changes, struct error *err);
/* All the changes that have been applied are in its files, but for at most so many of the latest. */
uint64_t rocks_count_unflushed(struct rocks *rocks);
/* Replaces the contents of `value` if the key is there. */
bool rocks_get(struct rocks *rocks, struct text key, struct buffer *value, bool *is_found, struct error *err);
/* Makes a new folder, with links to the files that hold all that has been applied. */
bool rocks_snapshot(struct rocks *rocks, const char *folder, struct error *err);

/* The keys from `from` on that are before `until`, as they are now. */
struct rocks_cursor *rocks_scan(struct rocks *rocks, struct text from, struct text until, bool is_backwards);
/* The texts last until the next call. */
bool rocks_next(struct rocks_cursor *cursor, struct text *key, struct text *value);
/* False if a failure has cut the scan short. */
bool rocks_end_scan(struct rocks_cursor *cursor, struct error *err);

/* Waits until all files are rewritten, or until the second is called. */
void rocks_compact(struct rocks *rocks);
void rocks_stop_compacting(struct rocks *rocks);

#endif
