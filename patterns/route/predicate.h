/* One of the conditions that a gate joins by `and`, with what can be known of it before any event: how to
 * compute it without walking its tree, what that costs, and what to look up in order to find it. */
#ifndef WEIR_PATTERNS_ROUTE_PREDICATE_H
#define WEIR_PATTERNS_ROUTE_PREDICATE_H

#include "patterns/ir/expr.h"
#include "patterns/route/segment_tree.h"
#include "patterns/route/substrings.h"

enum term_kind {
    TERM_TEXT,      /* The field is that string. */
    TERM_NUMBER,    /* It is, or spells, that number. */
    TERM_SUBSTRING, /* Its text contains that substring. */
    TERM_INTERVAL,  /* It is, or spells, a number in that interval. */
    TERM_PRESENT,   /* It is not null. Only an index is of this kind. */
    TERM_KINDS,
};

/* A fact about one field that an index can look up. Of an array, it holds if it does for some element. */
struct term {
    enum term_kind kind : 8;
    bool caseless; /* Of a substring. */
    uint32_t slot;
    union {
        struct text text;
        double number;
        uint32_t substring; /* Its number among those of the slot, which replaces its text. */
        struct interval interval;
    };
};

/* A predicate holds only if one of the items does. An interval is always alone. */
struct terms {
    const struct term *items;
    uint32_t count;
    const struct terms *next; /* NULL, or others of which the same is true. */
};

/* Rough costs, as multiples of one comparison. */
enum { COST_COMPARE = 1, COST_LOOK_UP = 2, COST_SCAN = 4, COST_REGEX = 16 };

struct predicate {
    const struct expr *expr;
    const struct terms *terms; /* May be NULL. */
    uint32_t number;
    uint32_t cost;
    uint32_t needed_slot; /* It fails if this is null, unless `needs_slot` is false. */
    bool needs_slot;
    bool is_exact; /* It has one list of terms, and holds whenever one of them does. */
    bool may_warn; /* It goes to the evaluator, which may notice a value of the wrong type. */
};

/* The substrings to search each slot for, or NULL. The slot of every term is below `slot_count`. */
struct searches {
    struct substrings **by_slot;
    uint32_t slot_count;
};

/* Adds the substrings that its terms name. */
struct predicate predicate_of(struct arena *arena, const struct expr *expr, struct searches *searches);

#endif
