/* The latest changes to a database, in memory, for as long as they may be missing from its files. */
#ifndef WEIR_STREAMS_STATE_JOURNAL_H
#define WEIR_STREAMS_STATE_JOURNAL_H

#include "streams/state/rocks.h"

struct journal;

struct journal *journal_new(void);
void journal_free(struct journal *journal);
/* For each list that has been applied. It forgets earlier changes that RocksDB has flushed. */
void journal_add(struct journal *journal, struct text changes, struct rocks *rocks);
void journal_clear(struct journal *journal);
/* Applies them again. Fails as rocks_apply() does. */
bool journal_replay(const struct journal *journal, struct rocks *rocks, struct error *err);

#endif
