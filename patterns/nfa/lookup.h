/* The parts of a step's `where` by which an event can find the partial matches that it may fit. Each must
 * hold for the whole to. */
#ifndef WEIR_PATTERNS_NFA_LOOKUP_H
#define WEIR_PATTERNS_NFA_LOOKUP_H

#include "patterns/ir/expr.h"

enum side { EVENT_SIDE, MATCH_SIDE };

/* Of the event with the match so far, such as `v == $a.v` or `v > $a.v`. */
struct lookup_test {
    const struct expr *sides[2];
    uint32_t orders; /* Those of the event's side to the match's for which it holds. */
};

struct step_lookup {
    struct lookup_test *equalities;
    size_t equality_count;
    struct lookup_test inequality; /* Its `orders` are zero if there is none, or if there are equalities. */
    /* The common parts, such as `v > $limit`, which read no partial match; then the comparisons above. */
    const struct expr **parts;
    size_t common_count, part_count;
};

/* Accepts a NULL condition. */
struct step_lookup step_lookup_of(const struct expr *condition, struct arena *arena);

#endif
