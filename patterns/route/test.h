/* One of the conditions that a gate joins by `and`, with what can be known of it before any event: how to
 * compute it without walking its tree, what that costs, and what to look up in order to find it. */
#ifndef WEIR_PATTERNS_ROUTE_TEST_H
#define WEIR_PATTERNS_ROUTE_TEST_H

#include "patterns/ir/expr.h"
#include "patterns/route/bands.h"
#include "patterns/route/needles.h"

enum clue_kind {
    CLUE_TEXT,   /* The field is that string. */
    CLUE_NUMBER, /* It is, or spells, that number. */
    CLUE_NEEDLE, /* Its text contains that needle. */
    CLUE_BAND,   /* It is, or spells, a number in that band. */
    CLUE_KINDS,
};

/* Something about one field that an index can find. Of an array, it holds if it does for some element. */
struct clue {
    enum clue_kind kind;
    uint32_t slot;
    union {
        struct text text;
        double number;
        uint32_t needle; /* Among those of the slot. */
        struct band band;
    };
};

/* A test holds only if one of the items does. A band is always alone. */
struct clues {
    const struct clue *items;
    uint32_t count;
    const struct clues *next; /* NULL, or others of which the same is true. */
};

/* Rough costs, as multiples of one comparison. */
enum { COST_COMPARE = 1, COST_LOOK_UP = 2, COST_SCAN = 4, COST_REGEX = 16 };

struct test {
    const struct expr *expr;
    const struct clues *clues; /* May be NULL. */
    uint32_t number;
    uint32_t cost;
    bool is_exact; /* It has one list of clues, and holds whenever one of them does. */
    bool may_warn; /* It goes to the evaluator, which may notice a value of the wrong type. */
};

/* The needles of each slot, or NULL for one that has none. The slot of every clue is below `slot_count`. */
struct haystacks {
    struct needles **by_slot;
    uint32_t slot_count;
};

/* Adds the needles that its clues name. */
struct test test_of(struct arena *arena, const struct expr *expr, struct haystacks *haystacks);

#endif
