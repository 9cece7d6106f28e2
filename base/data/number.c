#include "base/data/number.h"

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

bool number_parse(struct text text, struct value *number) {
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
    if (skip_either(text, &at, 'e', 'E')) {
        skip_either(text, &at, '-', '+');
        if (!skip_digits(text, &at)) return false;
    }
    if (at != text.size || text.size >= SPELLING_BYTES_MAX) return false;
    char terminated[SPELLING_BYTES_MAX];
    memcpy(terminated, text.data, text.size);
    terminated[text.size] = '\0';
    double real = strtod(terminated, NULL);
    if (isfinite(real)) *number = number_of_real(real);
    return isfinite(real);
}

static int compare_whole_with_real(__int128 whole, double real) {
    if (fabs(real) > TWO_TO_THE_64) return real > 0 ? -1 : 1;
    __int128 below = (__int128)floor(real);
    return whole != below ? (whole > below ? 1 : -1) : -(real > floor(real));
}

int number_compare(struct value a, struct value b) {
    if (a.type == VALUE_REAL && b.type == VALUE_REAL) return (a.real > b.real) - (a.real < b.real);
    if (a.type == VALUE_REAL) return -compare_whole_with_real(number_whole(b), a.real);
    if (b.type == VALUE_REAL) return compare_whole_with_real(number_whole(a), b.real);
    return (number_whole(a) > number_whole(b)) - (number_whole(a) < number_whole(b));
}

static struct text format_whole(__int128 whole, char digits[NUMBER_TEXT_BYTES]) {
    char *end = digits + NUMBER_TEXT_BYTES, *at = end;
    uint64_t rest = (uint64_t)(whole < 0 ? -whole : whole);
    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (whole < 0) *--at = '-';
    return (struct text){at, (size_t)(end - at)};
}

struct text number_format(struct value number, char digits[NUMBER_TEXT_BYTES]) {
    if (number.type != VALUE_REAL) return format_whole(number_whole(number), digits);
    double real = number.real;
    if (real == floor(real) && fabs(real) < TWO_TO_THE_64) return format_whole((__int128)real, digits);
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
