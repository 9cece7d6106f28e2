/* Numbers as exact decimals, so that 0.1 + 0.2 is 0.3. Most fractions are held as doubles, since every
 * decimal of up to 15 digits has a double of its own, from which it can be had back. */
#ifndef WEIR_BASE_VALUE_DECIMAL_H
#define WEIR_BASE_VALUE_DECIMAL_H

#include "base/value/value.h"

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

#endif
