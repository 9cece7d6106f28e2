/* The functions that expressions may call, other than aggregates and prev(). */
#ifndef WEIR_PATTERNS_EVAL_FUNCTIONS_H
#define WEIR_PATTERNS_EVAL_FUNCTIONS_H

#include "patterns/eval/evaluate.h"
#include "patterns/ir/types.h"

struct function {
    const char *name;
    const char *usage;
    uint32_t arguments_min, arguments_max;
    unsigned takes_first, takes_rest; /* Types, as is the next. */
    unsigned gives;                   /* Zero if that is what some argument gives. */
    struct value (*call)(struct evaluator *evaluator, const struct expr *call);
    /* NULL, or the same for a test that may be unknown. */
    enum truth (*decide)(struct evaluator *evaluator, const struct expr *call, enum logic logic);
};

/* Returns NULL past the last one. */
const struct function *function_at(size_t index);
/* NULL if there is none. */
const struct function *function_named(const char *name);

#endif
