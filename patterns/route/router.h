/* Finds the rules that have a use for an event, and their keys, before the event leaves its source.
 *
 * A gate is a list of tests that must all hold. Tests, gates and keys that are written alike are shared
 * between rules and computed once for each event. A gate that needs a field to equal some text is found by
 * that text's hash, so it costs nothing for other events. A router belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_ROUTER_H
#define WEIR_PATTERNS_ROUTE_ROUTER_H

#include "patterns/expr/evaluate.h"
#include "patterns/ruleset.h"

struct route {
    uint64_t gates;
    uint64_t key_hash;
    uint32_t rule; /* Its index in the ruleset. */
    uint32_t key_offset, key_size;
    uint32_t unused;
};

/* Borrowed from the router until its next event. */
struct routes {
    const struct route *items;
    size_t count;
    struct text keys;
    const struct rule *keyless; /* A rule that wanted the event but found no usable key in it, or NULL. */
};

struct router;

/* Borrows the rules and the evaluator, whose stream names number `stream_count`. */
struct router *router_new(const struct ruleset *rules, struct evaluator *evaluator, size_t stream_count);
/* Accepts NULL. */
void router_free(struct router *router);
struct routes router_route(struct router *router, const struct decoded *event);

#endif
