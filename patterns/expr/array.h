/* Reads the members of arrays and objects, which values hold as valid JSON with no white space. */
#ifndef WEIR_PATTERNS_EXPR_ARRAY_H
#define WEIR_PATTERNS_EXPR_ARRAY_H

#include "patterns/expr/evaluate.h"

/* `rest` starts as the array's text. The element's text lasts until evaluator_forget(). */
bool array_next(struct evaluator *evaluator, struct text *rest, struct value *element);
/* What the segments lead to from the value, or null. */
struct value value_descend(struct evaluator *evaluator, struct value value, const struct segment *segments,
                           size_t count);

#endif
