/* The matcher's parts, for the files that implement its public headers. */
#ifndef WEIR_PATTERNS_ENGINE_ENGINE_H
#define WEIR_PATTERNS_ENGINE_ENGINE_H

#include "patterns/engine/monitor.h"

struct matcher {
    struct matcher_options options;
    struct workspace work;
    struct runner *runner;
    struct key_store *store;
    struct reporter reporter;
    GPtrArray *levels;
    GPtrArray *versions;   /* By slot; NULL in a free one. */
    GPtrArray *retiring;   /* Those that have not yet finished. */
    struct table restored; /* While a checkpoint is loaded: its events, by their bytes. */
    struct arena *restored_arena;
    uint32_t until_sample;
};

/* NULL if there is none. */
struct version *version_by_serial(const struct matcher *matcher, uint64_t serial);
/* Drops the runs of a key that has too many, and emits any matches that were queued behind them. */
void evict_runs(struct matcher *matcher, struct key_state *key);
/* Drops the heaviest keys of the heaviest rule, and resolves their incidents. */
void evict_for_memory(struct matcher *matcher);

#endif
