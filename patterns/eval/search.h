/* The tests that may have many values on either side, and hold if they do for some pair. */
#ifndef WEIR_PATTERNS_EVAL_SEARCH_H
#define WEIR_PATTERNS_EVAL_SEARCH_H

#include "patterns/eval/evaluate.h"

/* Whether some element equals the value, which is no array. */
bool array_has(struct evaluator *evaluator, struct value array, struct value value);

/* `in` and `not in`. */
enum truth search_values(struct evaluator *evaluator, const struct expr *expr, enum logic logic);
/* `contains`, `startswith`, `endswith` and `matches`. */
enum truth search_text(struct evaluator *evaluator, const struct expr *expr, enum logic logic);
/* cidr(). */
enum truth search_ranges(struct evaluator *evaluator, const struct expr *call, enum logic logic);

#endif
