/* The book in a checkpoint: declarations, the rules in force, the tables, and the updates whose time is still
 * to come. Rules are kept as their texts, and compiled again. */
#ifndef WEIR_CEP_STATE_SAVED_RULES_H
#define WEIR_CEP_STATE_SAVED_RULES_H

#include "cep/state/edits.h"
#include "streams/checkpoint/checkpoint.h"

/* Every pending update must have its time, and the tasks must have handled all before `done`. */
void ledger_save(const struct book *book, event_time done, struct checkpoint *checkpoint);
/* A worker's part in that: its shards of the partitioned tables. */
void ledger_save_shards(const struct book *book, event_time done, struct checkpoint *checkpoint);
/* Commits updates that bring an empty book to that state. The first has the rules in force. The values of
 * params are the match tasks' to load. */
bool ledger_load(struct book *book, const struct checkpoint *checkpoint, struct error *err);

/* Adds the input streams that the checkpoint's events came from, if the setup no longer has them. */
void ledger_add_streams(struct setup *setup, const struct checkpoint *checkpoint);
/* After ledger_load(): this process's number for each of the checkpoint's streams, UINT32_MAX where it has
 * none. */
uint32_t *ledger_map_streams(struct book *book, const struct checkpoint *checkpoint, struct arena *arena,
                             size_t *count);

#endif
