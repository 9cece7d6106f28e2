/* The operators + - * / % over numbers, times and durations. */
#ifndef WEIR_PATTERNS_EXPR_ARITHMETIC_H
#define WEIR_PATTERNS_EXPR_ARITHMETIC_H

#include "base/data/value.h"

/* Null where there is no answer: a null operand, text that spells no number, division by zero. */
struct value arithmetic(char op, struct value a, struct value b);

#endif
