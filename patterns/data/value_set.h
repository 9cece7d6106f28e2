/* Values, sorted so that finding one among many costs a binary search. */
#ifndef WEIR_PATTERNS_DATA_VALUE_SET_H
#define WEIR_PATTERNS_DATA_VALUE_SET_H

#include "base/memory/arena.h"
#include "base/value/value.h"

struct value_set *value_set_new(struct arena *arena);
/* Borrows its text. False, with nothing added, unless it is null, a truth value, a number or a string. */
bool value_set_add(struct value_set *set, struct value value);
/* After the last is added, and before the first search. */
void value_set_sort(struct value_set *set);
/* Whether the value equals a member, as `==` has it, or it and a member are both null. */
bool value_set_has(const struct value_set *set, struct value value);

#endif
