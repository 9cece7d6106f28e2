/* The values that fields hold and expressions compute. A value borrows its text from an event or an arena. */
#ifndef WEIR_BASE_DATA_VALUE_H
#define WEIR_BASE_DATA_VALUE_H

#include <stdint.h>

#include "base/text/buffer.h"
#include "base/time/event_time.h"

enum value_type {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_BIG,  /* An integer from 2^63 to 2^64 - 1. */
    VALUE_REAL, /* Always finite. */
    VALUE_TIME,
    VALUE_DURATION,
    VALUE_STRING,
    VALUE_ARRAY, /* This and the next hold their JSON text, with no white space. */
    VALUE_OBJECT,
};

/* Zeroed, it is null. */
struct value {
    enum value_type type;
    uint32_t size; /* Of `text`. */
    union {
        int64_t integer; /* Also a bool, a time or a duration. */
        uint64_t big;
        double real;
        const char *text;
    };
};

enum value_order { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_DIFFERENT = 8, ORDER_NULL = 16 };

static inline struct value value_null(void) {
    return (struct value){VALUE_NULL, 0, {0}};
}

static inline struct value value_of(enum value_type type, int64_t integer) {
    return (struct value){type, 0, {integer}};
}

static inline struct value value_of_text(enum value_type type, struct text text) {
    return (struct value){.type = type, .size = (uint32_t)text.size, .text = text.data};
}

static inline bool value_is_number(struct value value) {
    return value.type >= VALUE_INT && value.type <= VALUE_REAL;
}

static inline bool value_has_text(struct value value) {
    return value.type >= VALUE_STRING;
}

static inline struct text value_text(struct value value) {
    return (struct text){value.text, value.size};
}

/* A string that spells a number is that number beside a number. Values that have no order between them are
 * ORDER_EQUAL or ORDER_DIFFERENT. */
enum value_order value_compare(struct value a, struct value b);
/* As a person would read it: a string has no quotes. */
void value_write_plain(struct buffer *out, struct value value);
void value_write_json(struct buffer *out, struct value value);

#endif
