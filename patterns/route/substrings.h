/* Finds which of many substrings a text contains, in one pass whose cost hardly depends on their number.
 *
 * Each substring is filed under a gram: a few bytes from within it. The pass looks up the gram at each place
 * of the text in a filter of bits, and compares substrings only where the bit is set. */
#ifndef WEIR_PATTERNS_ROUTE_SUBSTRINGS_H
#define WEIR_PATTERNS_ROUTE_SUBSTRINGS_H

#include <stdint.h>

#include "base/memory/arena.h"
#include "base/text/text.h"

enum { SUBSTRING_BYTES_MIN = 3 };

/* Immutable once all are added, so that tasks can share it. */
struct substrings;

/* What one task has found in its latest text. */
struct hits {
    uint32_t *numbers; /* Each once. */
    uint32_t count;
    bool *has; /* By number. */
};

struct substrings *substrings_new(struct arena *arena);
/* Borrows the text. Returns its number: they count up from 0, and equal substrings have the same one. */
uint32_t substrings_add(struct substrings *substrings, struct text text, bool caseless);

struct hits hits_new(const struct substrings *substrings, struct arena *arena);
/* Replaces what `hits` held. */
void substrings_find(const struct substrings *substrings, struct text text, struct hits *hits);

#endif
