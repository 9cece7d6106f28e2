/* Which events each rule has a use for, arranged to be tested quickly. It is immutable, so tasks share it.
 *
 * A gate is a list of tests that must all hold. Tests, gates and keys that are written alike are shared
 * between rules. Each stream has a tree of its gates, in which most cost nothing for most events. */
#ifndef WEIR_PATTERNS_ROUTE_PLAN_H
#define WEIR_PATTERNS_ROUTE_PLAN_H

#include "patterns/compile/active_rules.h"
#include "patterns/route/tree.h"

struct target {
    uint32_t slot, serial, keying;
};

/* The input streams come first. A rule's alerts are the stream `input_count` + the index of its variable. */
struct stream_list {
    const char *const *names;
    uint32_t input_count, count;
};

struct route_plan {
    struct branch *roots; /* By stream. */
    struct forest forest;
    const struct test **tests;
    struct target *targets;
    const struct rule **rules;      /* By target. */
    const struct rule_ir **keyings; /* For each different key, some rule that has it. */
    uint32_t target_count, test_count, keying_count;
};

/* Borrows the rules. No two members may have one serial. */
const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena);

#endif
