/* Finds the rules that have a use for an event, and their keys, before the event leaves its source. Each test
 * and key is computed at most once for an event. A router belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_ROUTER_H
#define WEIR_PATTERNS_ROUTE_ROUTER_H

#include "patterns/expr/evaluate.h"
#include "patterns/route/plan.h"

struct route {
    uint64_t gates;
    uint64_t key_hash;
    uint32_t slot, serial; /* Those of the member. */
    uint32_t key_offset, key_size;
};

/* Borrowed from the router until its next event. */
struct routes {
    const struct route *items;
    const uint64_t *key_hashes; /* Of the different keys. */
    size_t count, key_count;
    struct text keys;
    const struct rule *keyless; /* A rule that wanted the event but found no usable key in it, or NULL. */
};

struct router;

/* Borrows both. */
struct router *router_new(const struct route_plan *plan, struct evaluator *evaluator);
/* Accepts NULL. */
void router_free(struct router *router);
struct routes router_route(struct router *router, const struct decoded *event);

#endif
