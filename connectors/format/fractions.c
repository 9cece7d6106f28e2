#include "connectors/format/fractions.h"

#include <float.h>

#include "base/value/number.h"

enum { LONG_BYTES_MIN = DBL_DIG + 2 };

static bool is_in_fraction(char c) {
    return is_digit(c) || c == '.';
}

static bool is_in_exponent(char c) {
    return is_digit(c) || c == 'e' || c == 'E' || c == '-' || c == '+';
}

/* The digits and points around the place. */
static struct text run_around(struct text text, size_t at) {
    size_t from = at, to = at;
    while (to < text.size && is_in_fraction(text.data[to])) to++;
    while (from && is_in_fraction(text.data[from - 1])) from--;
    return (struct text){text.data + from, to - from};
}

/* Takes the next long fraction off `rest`. It looks only at so many places that one must cover one of them.
 */
static bool next_long(struct text *rest, struct text *fraction) {
    const char *end = rest->data + rest->size;
    for (size_t at = LONG_BYTES_MIN - 1; at < rest->size; at += LONG_BYTES_MIN) {
        if (!is_in_fraction(rest->data[at])) continue;
        struct text run = run_around(*rest, at);
        at = (size_t)(run.data + run.size - rest->data);
        if (run.size < LONG_BYTES_MIN || !memchr(run.data, '.', run.size)) continue;
        if (run.data > rest->data && run.data[-1] == '-') run = (struct text){run.data - 1, run.size + 1};
        while (run.data + run.size < end && is_in_exponent(run.data[run.size])) run.size++;
        *fraction = run;
        *rest = (struct text){run.data + run.size, (size_t)(end - run.data) - run.size};
        return true;
    }
    return false;
}

/* Gives the number to the slots that have its double. False if one of those may have been written otherwise:
 * a double that is no short decimal's must come from a long fraction, and from this one unless another has
 * the same. */
static bool give_digits(const struct slots *slots, struct value number) {
    double real = number_real(number);
    for (size_t i = 0; i < slots->filled_count; i++) {
        struct value *slot = &slots->values[slots->filled[i]];
        if ((slot->type != VALUE_REAL && slot->type != VALUE_DECIMAL) || number_real(*slot) != real) continue;
        bool is_known = slot->type == VALUE_DECIMAL || decimal_of(*slot, &(struct decimal){0});
        if (is_known ? number_compare(*slot, number) != 0 : number.type != VALUE_DECIMAL) return false;
        *slot = number;
    }
    return true;
}

bool fractions_restore(const struct slots *slots, struct text json) {
    enum { MATCHED_MAX = 16 };
    struct text fraction;
    struct value number;
    for (size_t count = 0; next_long(&json, &fraction); count++) {
        if (count == MATCHED_MAX || (number_parse(fraction, &number) && !give_digits(slots, number)))
            return false;
    }
    return true;
}
