/* Which events each rule has a use for, arranged to be tested quickly. It is immutable, so tasks share it. */
#ifndef WEIR_PATTERNS_ROUTE_PLAN_H
#define WEIR_PATTERNS_ROUTE_PLAN_H

#include "patterns/compile/active_rules.h"

/* The input streams come first. A rule's alerts are the stream `input_count` + the index of its variable. */
struct stream_list {
    const char *const *names;
    uint32_t input_count, count;
};

struct route_plan {
    const struct rule **rules; /* A rule's index here is its target. */
    uint32_t target_count;
    struct forest *forest; /* Opaque outside this folder. */
};

/* Borrows the rules. No two members may have one serial. */
const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena);

#endif
