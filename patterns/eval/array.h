/* Reads the members of arrays and objects, which values hold as valid JSON with no white space. */
#ifndef WEIR_PATTERNS_EVAL_ARRAY_H
#define WEIR_PATTERNS_EVAL_ARRAY_H

#include "patterns/eval/evaluate.h"

/* The plain values in a value: an array's elements and those of the arrays in it, or else the value itself.
 * Null is none. */
struct elements {
    struct text rest;
    struct value lone;
};

static inline struct elements elements_of(struct value value) {
    return value.type == VALUE_ARRAY ? (struct elements){.rest = value_text(value)}
                                     : (struct elements){.lone = value};
}

/* An element's text lasts until evaluator_forget(). */
bool elements_next(struct evaluator *evaluator, struct elements *elements, struct value *element);

/* The same for those that are, or spell, numbers. */
bool elements_next_number(struct elements *elements, struct value *number);

/* Of an array or an object. */
size_t members_count(struct value value);
/* Of two arrays or two objects: whether their members are equal. Those of objects may be in any order. */
bool members_equal(struct evaluator *evaluator, struct value a, struct value b);

/* `rest` starts as the array's text. The element's text lasts until evaluator_forget(). */
bool array_next(struct evaluator *evaluator, struct text *rest, struct value *element);
/* What the segments lead to from the value, or null. To an index, a lone value is a list of one. */
struct value value_descend(struct evaluator *evaluator, struct value value, const struct segment *segments,
                           size_t count);

#endif
