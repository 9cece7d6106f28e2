/* Computes a plan's predicates for one event after another, each at most once, and orders them by their cost
 * and by how often they have failed. A cache belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_PREDICATE_CACHE_H
#define WEIR_PATTERNS_ROUTE_PREDICATE_CACHE_H

#include "patterns/eval/evaluate.h"
#include "patterns/route/tree.h"

struct predicate_cache {
    const struct forest *forest;
    struct evaluator *evaluator; /* Its `decoded` is the current event. */
    uint64_t stamp;              /* Never 0, and different for each event. */
    struct result *results;
    struct scan *scans;       /* By slot. */
    uint32_t *residual_order; /* The plan's, in this cache's order. */
    uint32_t residuals_run;
};

void cache_init(struct predicate_cache *cache, struct arena *arena, const struct forest *forest,
                struct evaluator *evaluator);

static inline void cache_start(struct predicate_cache *cache, const struct decoded *event) {
    cache->stamp++;
    cache->evaluator->decoded = event;
}

bool cache_passes(struct predicate_cache *cache, const struct residual *residual);
/* The same with all of its predicates, whatever the indexes have found. */
bool cache_passes_gate(struct predicate_cache *cache, const struct gate *gate);
/* The substrings in a field, whose slot must have some. */
const struct hits *cache_scan(struct predicate_cache *cache, uint32_t slot);
/* The gate bounds a field that holds no number. Lets the evaluator notice, if it gets that far. */
void cache_note_mismatch(struct predicate_cache *cache, const struct gate *gate);

#endif
