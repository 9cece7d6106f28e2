#include "base/value/value.h"

#include "base/text/escape.h"
#include "base/value/number.h"

static enum value_order order_of(int sign) {
    return sign < 0 ? ORDER_LESS : sign > 0 ? ORDER_GREATER : ORDER_EQUAL;
}

bool truth_from(struct value *value) {
    if (value->type != VALUE_STRING) return value->type == VALUE_BOOL;
    bool is_true = value->size == strlen("true");
    if (!is_true && value->size != strlen("false")) return false;
    if (!text_is_like(value_text(*value), is_true ? "true" : "false")) return false;
    *value = value_of(VALUE_BOOL, is_true);
    return true;
}

static bool is_inexact(struct value number) {
    return !decimal_of(number, &(struct decimal){0});
}

/* Ids of 20 digits or more differ where their doubles do not. */
static int compare_strings(struct value a, struct value b) {
    struct value x = a, y = b;
    if (!number_from(&x) || !number_from(&y)) return text_compare(value_text(a), value_text(b));
    int sign = number_compare(x, y);
    if (sign || a.size != b.size || !is_inexact(x)) return sign;
    return (x.real < 0 ? -1 : 1) * text_compare(value_text(a), value_text(b));
}

enum value_order value_compare(struct value a, struct value b) {
    if (a.type == VALUE_NULL || b.type == VALUE_NULL) return ORDER_NULL;
    if (value_is_number(a) || value_is_number(b)) {
        return number_from(&a) && number_from(&b) ? order_of(number_compare(a, b)) : ORDER_DIFFERENT;
    }
    if ((a.type == VALUE_BOOL || b.type == VALUE_BOOL) && !(truth_from(&a) && truth_from(&b)))
        return ORDER_DIFFERENT;
    if (a.type != b.type) return ORDER_DIFFERENT;
    switch (a.type) {
    case VALUE_STRING: return order_of(compare_strings(a, b));
    case VALUE_BOOL:
    case VALUE_TIME:
    case VALUE_DURATION: return order_of((a.integer > b.integer) - (a.integer < b.integer));
    default: return ORDER_DIFFERENT;
    }
}

bool value_equal(struct value a, struct value b) {
    if (a.type == b.type && value_has_text(a)) {
        if (text_equal(value_text(a), value_text(b))) return true;
        if (!a.is_cell || !b.is_cell || !(truth_from(&a) || number_from(&a))) return false;
    }
    return value_compare(a, b) == ORDER_EQUAL;
}

bool value_as_text(struct value value, char room[VALUE_TEXT_BYTES], struct text *text) {
    if (value.type == VALUE_STRING) {
        *text = value_text(value);
    } else if (value.type == VALUE_BOOL) {
        *text = text_of(value.integer ? "true" : "false");
    } else if (value_is_number(value)) {
        *text = number_format(value, room);
    } else {
        return false;
    }
    return true;
}

bool value_respell(struct text text, char room[VALUE_TEXT_BYTES], struct text *usual) {
    struct value value = value_of_text(VALUE_STRING, text);
    if (!truth_from(&value) && (!number_from(&value) || is_inexact(value))) return false;
    return value_as_text(value, room, usual) && !text_equal(*usual, text);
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
    if (value.is_cell) truth_from(&value);
    if (value.type == VALUE_STRING && !value.is_cell) {
        escape_json(out, value_text(value));
        return;
    }
    bool quoted = value.type == VALUE_TIME || value.type == VALUE_DURATION;
    if (quoted) buffer_add_char(out, '"');
    value_write_plain(out, value);
    if (quoted) buffer_add_char(out, '"');
}
