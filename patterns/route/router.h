/* Finds the rules that have a use for an event, and their keys, before the event leaves its source. Each
 * predicate and key is computed at most once for an event. A router belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_ROUTER_H
#define WEIR_PATTERNS_ROUTE_ROUTER_H

#include "patterns/eval/evaluate.h"
#include "patterns/route/plan.h"

struct route {
    uint64_t gates;
    uint32_t slot, serial; /* Those of the member. */
};

/* One of an event's keys, with the rules that have it:
 *
 *     | hash, counts | text, padded | routes |
 */
struct routed_key {
    uint64_t hash;
    uint32_t size, route_count;
    char text[];
};

static inline const struct route *routes_of(const struct routed_key *key) {
    return (const struct route *)(key->text + align8(key->size));
}

static inline const struct routed_key *routed_key_after(const struct routed_key *key) {
    return (const struct routed_key *)(routes_of(key) + key->route_count);
}

/* Borrowed from the router until its next event. */
struct routes {
    const uint64_t *key_hashes;
    size_t key_count;
    const struct rule *keyless; /* A rule that wanted the event but found no usable key in it, or NULL. */
    struct stream_rank rank;    /* That of the event's stream, in all of these rules. */
    bool has_more;              /* Other rules want the event, and rank its stream otherwise. */
};

struct router;

/* Borrows both. */
struct router *router_new(const struct route_plan *plan, struct evaluator *evaluator);
/* Accepts NULL. */
void router_free(struct router *router);
/* Appends the routed keys to `out`, whose size must be a multiple of 8. */
struct routes router_route(struct router *router, const struct decoded *event, struct buffer *out);
/* The same for the next rank. It must be called for as long as the routes have more. */
struct routes router_route_more(struct router *router, const struct decoded *event, struct buffer *out);

#endif
