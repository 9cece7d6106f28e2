#include "base/data/value.h"

#include "base/data/number.h"
#include "base/text/escape.h"

static enum value_order order_of(int sign) {
    return sign < 0 ? ORDER_LESS : sign > 0 ? ORDER_GREATER : ORDER_EQUAL;
}

enum value_order value_compare(struct value a, struct value b) {
    if (a.type == VALUE_NULL || b.type == VALUE_NULL) return ORDER_NULL;
    if (value_is_number(a) || value_is_number(b)) {
        return number_from(&a) && number_from(&b) ? order_of(number_compare(a, b)) : ORDER_DIFFERENT;
    }
    if (a.type != b.type) return ORDER_DIFFERENT;
    switch (a.type) {
    case VALUE_STRING: return order_of(text_compare(value_text(a), value_text(b)));
    case VALUE_TIME:
    case VALUE_DURATION: return order_of((a.integer > b.integer) - (a.integer < b.integer));
    case VALUE_BOOL: return a.integer == b.integer ? ORDER_EQUAL : ORDER_DIFFERENT;
    default: return text_equal(value_text(a), value_text(b)) ? ORDER_EQUAL : ORDER_DIFFERENT;
    }
}

void value_write_plain(struct buffer *out, struct value value) {
    char digits[NUMBER_TEXT_BYTES];
    switch (value.type) {
    case VALUE_NULL: buffer_add_string(out, "null"); break;
    case VALUE_BOOL: buffer_add_string(out, value.integer ? "true" : "false"); break;
    case VALUE_TIME: time_format(out, value.integer); break;
    case VALUE_DURATION: duration_format(out, value.integer); break;
    default: buffer_add_text(out, value_has_text(value) ? value_text(value) : number_format(value, digits));
    }
}

void value_write_json(struct buffer *out, struct value value) {
    if (value.type == VALUE_STRING) {
        escape_json(out, value_text(value));
        return;
    }
    bool quoted = value.type == VALUE_TIME || value.type == VALUE_DURATION;
    if (quoted) buffer_add_char(out, '"');
    value_write_plain(out, value);
    if (quoted) buffer_add_char(out, '"');
}
