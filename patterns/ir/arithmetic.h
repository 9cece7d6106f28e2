/* The operators + - * / % over numbers, times and durations. */
#ifndef WEIR_PATTERNS_IR_ARITHMETIC_H
#define WEIR_PATTERNS_IR_ARITHMETIC_H

#include "base/value/value.h"

/* Null where there is no answer: a null operand, text that spells no number, division by zero. */
struct value arithmetic(char op, struct value a, struct value b);
/* The type that it gives: VALUE_REAL for any number, and VALUE_NULL where the operation makes no sense. An
 * operand that is no time and no duration counts as a number. */
enum value_type arithmetic_result(char op, enum value_type a, enum value_type b);

enum rounding { ROUND_NEAREST, ROUND_DOWN, ROUND_UP }; /* A half is rounded away from zero. */

/* To so many places after the point, or if that is negative, before it. */
struct value number_round(struct value number, int64_t places, enum rounding rounding);

#endif
