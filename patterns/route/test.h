/* One of the conditions that a gate joins by `and`, with what can be known of it before any event: how to
 * compute it without walking its tree, what that costs, and what to look up in order to find it. */
#ifndef WEIR_PATTERNS_ROUTE_TEST_H
#define WEIR_PATTERNS_ROUTE_TEST_H

#include "patterns/ir/expr.h"
#include "patterns/route/needles.h"
#include "patterns/route/segment_tree.h"

enum term_kind {
    TERM_TEXT,     /* The field is that string. */
    TERM_NUMBER,   /* It is, or spells, that number. */
    TERM_NEEDLE,   /* Its text contains that needle. */
    TERM_INTERVAL, /* It is, or spells, a number in that interval. */
    TERM_KINDS,
};

/* A fact about one field that an index can look up. Of an array, it holds if it does for some element. */
struct term {
    enum term_kind kind;
    uint32_t slot;
    union {
        struct text text;
        double number;
        uint32_t needle; /* Among those of the slot. */
        struct interval interval;
    };
};

/* A test holds only if one of the items does. An interval is always alone. */
struct terms {
    const struct term *items;
    uint32_t count;
    const struct terms *next; /* NULL, or others of which the same is true. */
};

/* Rough costs, as multiples of one comparison. */
enum { COST_COMPARE = 1, COST_LOOK_UP = 2, COST_SCAN = 4, COST_REGEX = 16 };

struct test {
    const struct expr *expr;
    const struct terms *terms; /* May be NULL. */
    uint32_t number;
    uint32_t cost;
    bool is_exact; /* It has one list of terms, and holds whenever one of them does. */
    bool may_warn; /* It goes to the evaluator, which may notice a value of the wrong type. */
};

/* The needles of each slot, or NULL for one that has none. The slot of every term is below `slot_count`. */
struct needle_sets {
    struct needles **by_slot;
    uint32_t slot_count;
};

/* Adds the needles that its terms name. */
struct test test_of(struct arena *arena, const struct expr *expr, struct needle_sets *needle_sets);

#endif
