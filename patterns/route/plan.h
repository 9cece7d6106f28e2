/* Which events each rule has a use for, arranged to be tested quickly. It is immutable, so tasks share it.
 *
 * A gate is a list of tests that must all hold. Tests, gates and keys that are written alike are shared
 * between rules. A gate that needs a field to equal some text is found by that text's hash, one that needs it
 * to contain some text by one scan of the field, and one that bounds it by a binary search. So most gates
 * cost nothing for most events. */
#ifndef WEIR_PATTERNS_ROUTE_PLAN_H
#define WEIR_PATTERNS_ROUTE_PLAN_H

#include "base/containers/table.h"
#include "patterns/live/roster.h"
#include "patterns/route/sieve.h"

struct test {
    const struct expr *expr;
    uint32_t number;
};

struct keying {
    const struct rule_syntax *rule; /* Any that has this key. */
    uint32_t number;
};

struct target {
    const struct rule *rule;
    const struct keying *keying;
    uint32_t slot, serial;
};

struct user {
    uint32_t target;
    uint64_t bit;
};

struct gate {
    const struct test **tests;
    size_t test_count;
    struct user *users;
    size_t user_count;
    struct gate *next; /* In its stream's list, or among the gates that need the same text. */
};

/* The gates that need one field to equal one text. */
struct bucket {
    struct text text;
    struct gate *gates;
};

struct field_index {
    uint32_t slot;
    struct table buckets;
    struct bands bands;
    struct grams *grams; /* May be NULL. */
    struct field_index *next;
};

struct stream_gates {
    struct field_index *indexes;
    struct gate *unindexed;
};

/* The input streams come first. A rule's alerts are the stream `input_count` + the index of its variable. */
struct stream_list {
    const char *const *names;
    uint32_t input_count, count;
};

struct route_plan {
    struct stream_gates *streams;
    struct target *targets;
    uint32_t target_count, test_count, keying_count;
};

/* Borrows the rules. No two members may have one serial. */
const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena);
struct bucket *field_index_find(const struct field_index *index, struct text text);

#endif
