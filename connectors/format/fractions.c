#include "connectors/format/fractions.h"

#include <float.h>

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

/* It looks only at so many places that a long fraction must cover one of them. */
bool fractions_next_long(struct text *rest, struct text *fraction) {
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
