#include "base/value/number.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPELLING_BYTES_MAX = 400 };
static const double TWO_TO_THE_64 = 18446744073709551616.0;

struct value number_of_whole(__int128 whole) {
    if (whole >= INT64_MIN && whole <= INT64_MAX) return value_of(VALUE_INT, (int64_t)whole);
    if (whole > 0 && whole <= UINT64_MAX) return (struct value){.type = VALUE_BIG, .big = (uint64_t)whole};
    return number_of_real((double)whole);
}

struct value number_of_real(double real) {
    return isfinite(real) ? (struct value){.type = VALUE_REAL, .real = real} : value_null();
}

static size_t skip_digits(struct text text, size_t *at) {
    size_t from = *at;
    while (*at < text.size && is_digit(text.data[*at])) ++*at;
    return *at - from;
}

static bool skip_either(struct text text, size_t *at, char one, char other) {
    bool found = *at < text.size && (text.data[*at] == one || text.data[*at] == other);
    *at += found;
    return found;
}

static bool parse_hexadecimal(struct text digits, struct value *number) {
    uint64_t whole = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = g_ascii_xdigit_value(digits.data[i]);
        if (digit < 0 || whole >> 60) return false;
        whole = whole << 4 | (unsigned)digit;
    }
    *number = number_of_whole(whole);
    return true;
}

/* A program that prints doubles with 17 digits writes 19.989999999999998 for 19.99, and means the latter. */
static struct value without_noise(struct value number) {
    enum { NOISE_MAX = 12 }; /* In the 17th digit: half the distance between two doubles. */
    if (number.type != VALUE_DECIMAL || llabs(number.integer) >= decimal_power(DBL_DECIMAL_DIG))
        return number;
    if ((llabs(number.integer) + NOISE_MAX) % 100 > 2 * NOISE_MAX) return number;
    struct value real = number_of_real(number_real(number));
    struct decimal shorter;
    return fabs(real.real) < 1e9 && decimal_of(real, &shorter) && shorter.scale ? real : number;
}

/* `written` has digits and at most one point. False if no decimal can hold the number. */
static bool parse_exactly(struct text written, bool is_negative, long exponent, struct value *number) {
    enum { WRITTEN_MAX = 36 };
    if (written.size > WRITTEN_MAX || labs(exponent) > WRITTEN_MAX) return false;
    const char *point = memchr(written.data, '.', written.size), *end = written.data + written.size,
               *at = written.data;
    uint64_t leading = 0;
    for (const char *stop = at + MIN(written.size, DECIMAL_DIGITS_MAX + 1); at < stop; at++) {
        if (at != point) leading = leading * 10 + (uint64_t)(*at - '0');
    }
    __int128 digits = leading;
    for (; at < end; at++) {
        if (at != point) digits = digits * 10 + (*at - '0');
    }
    if (point) exponent -= end - point - 1;
    if (exponent > 0) return false;
    struct value value = decimal_value((struct decimal){is_negative ? -digits : digits, (unsigned)-exponent});
    if (value.type == VALUE_REAL && (digits >= decimal_power(DBL_DIG) || -exponent > DECIMAL_SCALE_MAX))
        return false;
    *number = without_noise(value);
    return true;
}

bool number_parse(struct text text, struct value *number) {
    if (text.size > 2 && text.data[0] == '0' && g_ascii_tolower(text.data[1]) == 'x')
        return parse_hexadecimal((struct text){text.data + 2, text.size - 2}, number);
    size_t at = 0;
    size_t first = skip_either(text, &at, '-', '+'), digits = skip_digits(text, &at);
    if (digits && digits <= 30 && at == text.size) {
        __int128 whole = 0;
        for (size_t i = first; i < at; i++) whole = whole * 10 + (text.data[i] - '0');
        *number = number_of_whole(text.data[0] == '-' ? -whole : whole);
        return true;
    }
    if (skip_either(text, &at, '.', '.')) digits += skip_digits(text, &at);
    if (!digits) return false;
    size_t end = at;
    if (skip_either(text, &at, 'e', 'E')) {
        skip_either(text, &at, '-', '+');
        if (!skip_digits(text, &at)) return false;
    }
    if (at != text.size || text.size >= SPELLING_BYTES_MAX) return false;
    char terminated[SPELLING_BYTES_MAX];
    memcpy(terminated, text.data, text.size);
    terminated[text.size] = '\0';
    long exponent = end < at ? MAX(strtol(terminated + end + 1, NULL, 10), -LONG_MAX) : 0;
    if (parse_exactly((struct text){text.data + first, end - first}, text.data[0] == '-', exponent, number))
        return true;
    double real = strtod(terminated, NULL);
    if (isfinite(real)) *number = number_of_real(real);
    return isfinite(real);
}

static int compare_whole_with_real(__int128 whole, double real) {
    if (fabs(real) > TWO_TO_THE_64) return real > 0 ? -1 : 1;
    __int128 below = (__int128)floor(real);
    return whole != below ? (whole > below ? 1 : -1) : -(real > floor(real));
}

static int compare_decimals(struct value a, struct value b) {
    struct decimal x, y;
    if (decimal_of(a, &x) && decimal_of(b, &y) && decimal_align(&x, &y))
        return (x.digits > y.digits) - (x.digits < y.digits);
    return (number_real(a) > number_real(b)) - (number_real(a) < number_real(b));
}

int number_compare(struct value a, struct value b) {
    if (a.type == VALUE_DECIMAL || b.type == VALUE_DECIMAL) return compare_decimals(a, b);
    if (a.type == VALUE_REAL && b.type == VALUE_REAL) return (a.real > b.real) - (a.real < b.real);
    if (a.type == VALUE_REAL) return -compare_whole_with_real(number_whole(b), a.real);
    if (b.type == VALUE_REAL) return compare_whole_with_real(number_whole(a), b.real);
    return (number_whole(a) > number_whole(b)) - (number_whole(a) < number_whole(b));
}

double number_rank_of_decimal(struct value number) {
    double real = number_real(number);
    int side = compare_decimals(number, number_of_real(real));
    return side ? nextafter(real, side * DBL_MAX) : real;
}

/* Its digits must fit 64 bits. */
static struct text format_decimal(struct decimal decimal, char digits[NUMBER_TEXT_BYTES]) {
    char *end = digits + NUMBER_TEXT_BYTES, *at = end;
    uint64_t rest = (uint64_t)(decimal.digits < 0 ? -decimal.digits : decimal.digits);
    for (unsigned i = 0; i < decimal.scale; i++, rest /= 10) *--at = (char)('0' + rest % 10);
    if (decimal.scale) *--at = '.';
    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (decimal.digits < 0) *--at = '-';
    return (struct text){at, (size_t)(end - at)};
}

struct text number_format(struct value number, char digits[NUMBER_TEXT_BYTES]) {
    struct decimal decimal;
    bool is_tiny = number.type == VALUE_REAL && number.real != 0 && fabs(number.real) < 1e-7;
    if (!is_tiny && decimal_of(number, &decimal)) return format_decimal(decimal, digits);
    double real = number.real;
    int precision = 15;
    for (;; precision++) {
        snprintf(digits, NUMBER_TEXT_BYTES, "%.*g", precision, real);
        if (precision == 17 || strtod(digits, NULL) == real) break;
    }
    /* %g turns to an exponent below 0.0001, sooner than people and other programs do. */
    const char *exponent = strchr(digits, 'e');
    if (exponent && fabs(real) < 1 && fabs(real) >= 1e-7) {
        int significant = (int)(exponent - digits) - (real < 0) - (strchr(digits, '.') != NULL);
        snprintf(digits, NUMBER_TEXT_BYTES, "%.*f", significant - 1 - (int)strtol(exponent + 1, NULL, 10),
                 real);
    }
    return text_of(digits);
}
