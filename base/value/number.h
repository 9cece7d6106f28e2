/* Numbers: integers exact to 64 bits, signed or not, decimals exact to 18 digits, and finite doubles. */
#ifndef WEIR_BASE_VALUE_NUMBER_H
#define WEIR_BASE_VALUE_NUMBER_H

#include "base/value/value.h"

enum { NUMBER_TEXT_BYTES = VALUE_TEXT_BYTES };

/* ---- decimal.c */

enum { DECIMAL_DIGITS_MAX = 18, DECIMAL_SCALE_MAX = 22 };

/* `digits` divided by ten to the power of `scale`. */
struct decimal {
    __int128 digits;
    unsigned scale;
};

/* False for a double that stands for no decimal, such as a third. */
bool decimal_of(struct value number, struct decimal *decimal);
/* Exact if it has at most DECIMAL_DIGITS_MAX digits, or is an integer of 64 bits. Otherwise it is a double.
 */
struct value decimal_value(struct decimal decimal);
/* The nearest double. */
double decimal_real(struct decimal decimal);
/* Raises the scale. False, with nothing changed, if the digits would overflow. */
bool decimal_rescale(struct decimal *decimal, unsigned scale);
/* Gives both the greater of their scales. */
bool decimal_align(struct decimal *a, struct decimal *b);
/* For an exponent of up to 38. */
__int128 decimal_power(unsigned exponent);

/* ---- number.c */

/* Of a VALUE_INT or a VALUE_BIG. */
static inline __int128 number_whole(struct value number) {
    return number.type == VALUE_BIG ? (__int128)number.big : (__int128)number.integer;
}

static inline double number_real(struct value number) {
    if (number.type == VALUE_DECIMAL) return decimal_real((struct decimal){number.integer, number.size});
    return number.type == VALUE_REAL  ? number.real
           : number.type == VALUE_BIG ? (double)number.big
                                      : (double)number.integer;
}

/* Becomes a double where it does not fit 64 bits. */
struct value number_of_whole(__int128 whole);
/* Null where it is not finite. */
struct value number_of_real(double real);

/* Reads a number that fills the text: an optional sign, digits, a fraction and an exponent, or 0x and up to
 * 64 bits in hexadecimal. */
bool number_parse(struct text text, struct value *number);

/* Turns a string that spells a number into that number. True if the value is a number afterwards. */
static inline bool number_from(struct value *value) {
    return value_is_number(*value) ||
           (value->type == VALUE_STRING && number_parse(value_text(*value), value));
}

/* Exact, also between an integer and a double. */
int number_compare(struct value a, struct value b);
double number_rank_of_decimal(struct value number);

/* A double that lies on the same side as the number does of every number of up to 15 digits. */
static inline double number_rank(struct value number) {
    return number.type == VALUE_DECIMAL ? number_rank_of_decimal(number) : number_real(number);
}

/* The shortest text that reads back as the number; it lies in `digits`. */
struct text number_format(struct value number, char digits[NUMBER_TEXT_BYTES]);

#endif
