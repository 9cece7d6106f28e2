/* Finds which of many substrings, the needles, a text contains, in one pass whose cost hardly depends on how
 * many they are.
 *
 * Each needle is filed under a gram: a few bytes from within it. The pass looks up the gram at each place of
 * the text in a filter of bits, and compares needles only where the bit is set. */
#ifndef WEIR_PATTERNS_ROUTE_NEEDLES_H
#define WEIR_PATTERNS_ROUTE_NEEDLES_H

#include <stdint.h>

#include "base/memory/arena.h"
#include "base/text/text.h"

enum { NEEDLE_BYTES_MIN = 3 };

/* Immutable once all are added, so that tasks can share it. */
struct needles;

/* What one task has found in its latest text. */
struct finds {
    uint32_t *numbers; /* Each once. */
    uint32_t count;
    bool *has; /* By number. */
};

struct needles *needles_new(struct arena *arena);
/* Borrows the text. Returns its number: they count up from 0, and equal needles have the same one. */
uint32_t needles_add(struct needles *needles, struct text text, bool caseless);

struct finds finds_new(const struct needles *needles, struct arena *arena);
/* Replaces what `finds` held. */
void needles_find(const struct needles *needles, struct text text, struct finds *finds);

#endif
