/* The constants of an `in [...]` list, sorted so that a long list costs a binary search. */
#ifndef WEIR_PATTERNS_EXPR_VALUE_SET_H
#define WEIR_PATTERNS_EXPR_VALUE_SET_H

#include "patterns/expr/expr.h"

/* NULL unless every item is a constant string or number. */
const struct value_set *value_set_new(struct arena *arena, struct expr *const *items, size_t count);
/* Whether the value equals a member, as `==` has it. */
bool value_set_has(const struct value_set *set, struct value value);

#endif
