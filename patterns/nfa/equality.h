/* Finds where a condition compares the event with the match so far, as `v == $a.v` does. A partial match can
 * then be found by the value that it waits for. */
#ifndef WEIR_PATTERNS_NFA_EQUALITY_H
#define WEIR_PATTERNS_NFA_EQUALITY_H

#include "patterns/ir/expr.h"

enum side { EVENT_SIDE, MATCH_SIDE };

struct equality {
    const struct expr *sides[2];
};

struct equalities {
    struct equality *items;
    size_t count;
};

/* Adds those that must all hold for the condition to. Accepts NULL. */
void equalities_find(struct equalities *equalities, const struct expr *condition, struct arena *arena);

#endif
