/* Numbers as exact decimals, so that 0.1 + 0.2 is 0.3. A fraction of up to 15 digits is held as its double,
 * from which the decimal can be had back. One of 16 to 18 digits is held as an integer and a scale. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/value/number.h"

/* A double holds each of these exactly, so dividing by one rounds only once. */
static const double POWERS[DECIMAL_SCALE_MAX + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
enum { EXPONENT_MAX = 38 };

__int128 decimal_power(unsigned exponent) {
    if (exponent <= DECIMAL_DIGITS_MAX) return (int64_t)POWERS[exponent];
    __int128 power = (int64_t)POWERS[DECIMAL_DIGITS_MAX];
    for (; exponent > DECIMAL_DIGITS_MAX; exponent--) power *= 10;
    return power;
}

static inline bool has_at_most(__int128 digits, unsigned count) {
    return (digits < 0 ? -digits : digits) < decimal_power(count);
}

static bool fits_scale(double real, unsigned scale, struct decimal *decimal) {
    double scaled = real * POWERS[scale];
    if (fabs(scaled) >= POWERS[DBL_DIG]) return false;
    int64_t digits = (int64_t)(scaled + copysign(0.5, scaled));
    if ((double)digits / POWERS[scale] != real) return false;
    for (; scale && digits % 10 == 0; scale--) digits /= 10;
    *decimal = (struct decimal){digits, scale};
    return true;
}

static bool decimal_of_real(double real, struct decimal *decimal) {
    if (fits_scale(real, 2, decimal)) return true;
    unsigned scale = DECIMAL_SCALE_MAX;
    while (scale && fabs(real) * POWERS[scale] >= POWERS[DBL_DIG]) scale--;
    if (fits_scale(real, scale, decimal)) return true;
    if (fabs(real) >= 0x1p64 || real != floor(real)) return false;
    *decimal = (struct decimal){(__int128)real, 0};
    return true;
}

bool decimal_of(struct value number, struct decimal *decimal) {
    if (number.type == VALUE_REAL) return decimal_of_real(number.real, decimal);
    *decimal = number.type == VALUE_DECIMAL ? (struct decimal){number.integer, number.size}
                                            : (struct decimal){number_whole(number), 0};
    return true;
}

/* A long double has bits to spare. Only where they are too few to tell which way to round is the text read.
 */
double decimal_real(struct decimal decimal) {
    if (decimal.scale > DECIMAL_SCALE_MAX || !has_at_most(decimal.digits, DECIMAL_DIGITS_MAX))
        return (double)((long double)decimal.digits / powl(10, decimal.scale));
    long double near = (long double)(int64_t)decimal.digits / POWERS[decimal.scale];
    if ((double)(near * (1 - 2 * LDBL_EPSILON)) == (double)(near * (1 + 2 * LDBL_EPSILON)))
        return (double)near;
    char text[NUMBER_TEXT_BYTES];
    snprintf(text, sizeof text, "%llde-%u", (long long)decimal.digits, decimal.scale);
    return strtod(text, NULL);
}

static bool has_own_double(struct decimal decimal) {
    return decimal.scale <= DECIMAL_SCALE_MAX && has_at_most(decimal.digits, DBL_DIG);
}

/* Many at a time, since to divide 128 bits is slow. */
static struct decimal without_zeros(struct decimal decimal) {
    if (decimal.digits & 1 || (decimal.digits == (int64_t)decimal.digits && (int64_t)decimal.digits % 10))
        return decimal;
    for (unsigned count = 16; count; count /= 2) {
        while (count <= decimal.scale && decimal.digits % decimal_power(count) == 0)
            decimal = (struct decimal){decimal.digits / decimal_power(count), decimal.scale - count};
    }
    return decimal;
}

struct value decimal_value(struct decimal decimal) {
    if (!has_own_double(decimal)) decimal = without_zeros(decimal);
    if (!decimal.scale) return number_of_whole(decimal.digits);
    if (has_own_double(decimal))
        return number_of_real((double)(int64_t)decimal.digits / POWERS[decimal.scale]);
    if (decimal.scale > DECIMAL_SCALE_MAX || !has_at_most(decimal.digits, DECIMAL_DIGITS_MAX))
        return number_of_real(decimal_real(decimal));
    return (struct value){.type = VALUE_DECIMAL, .size = decimal.scale, .integer = (int64_t)decimal.digits};
}

bool decimal_rescale(struct decimal *decimal, unsigned scale) {
    unsigned rise = scale - decimal->scale;
    bool is_small = rise <= DECIMAL_DIGITS_MAX && decimal->digits == (int64_t)decimal->digits;
    if (rise && !is_small && (rise >= EXPONENT_MAX || !has_at_most(decimal->digits, EXPONENT_MAX - 1 - rise)))
        return false;
    *decimal = (struct decimal){decimal->digits * decimal_power(rise), scale};
    return true;
}

bool decimal_align(struct decimal *a, struct decimal *b) {
    return a->scale < b->scale ? decimal_rescale(a, b->scale) : decimal_rescale(b, a->scale);
}
