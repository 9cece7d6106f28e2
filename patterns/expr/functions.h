/* The functions that expressions may call, other than aggregates and prev(). */
#ifndef WEIR_PATTERNS_EXPR_FUNCTIONS_H
#define WEIR_PATTERNS_EXPR_FUNCTIONS_H

#include "patterns/expr/evaluate.h"

struct function {
    const char *name;
    const char *usage;
    uint32_t arguments_min, arguments_max;
    enum value_type result; /* VALUE_NULL where it varies. */
    struct value (*call)(struct evaluator *evaluator, const struct expr *call);
};

/* Returns NULL past the last one. */
const struct function *function_at(size_t index);

#endif
