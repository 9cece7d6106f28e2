/* The values that fields hold and expressions compute. A value borrows its text from an event or an arena. */
#ifndef WEIR_BASE_VALUE_VALUE_H
#define WEIR_BASE_VALUE_VALUE_H

#include <stdint.h>

#include "base/text/buffer.h"
#include "base/time/event_time.h"

/* Checkpoints hold these numbers. */
enum value_type {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_BIG,  /* An integer from 2^63 to 2^64 - 1. */
    VALUE_REAL, /* Always finite. If it is the double of a decimal of up to 15 digits, it stands for that. */
    VALUE_TIME,
    VALUE_DURATION,
    VALUE_STRING,
    VALUE_ARRAY, /* This and the next hold their JSON text, with no white space. */
    VALUE_OBJECT,
    VALUE_DECIMAL, /* A fraction of 16 to 18 digits: `integer` divided by ten to the power of `size`. */
};

/* Zeroed, it is null. */
struct value {
    enum value_type type;
    union {
        struct {
            uint32_t size : 31; /* Of `text`. */
            /* A string from a format with no types, such as CSV, that is written as a number or a truth
             * value. It is that value in JSON and beside another cell, and otherwise a text like any other.
             */
            uint32_t is_cell : 1;
        };
        uint32_t size_and_flag; /* To copy both at once. */
    };
    union {
        int64_t integer; /* Also a bool, a time or a duration. */
        uint64_t big;
        double real;
        const char *text;
    };
};

enum value_order { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_DIFFERENT = 8, ORDER_NULL = 16 };

static inline struct value value_null(void) {
    return (struct value){VALUE_NULL, {{0, 0}}, {0}};
}

static inline struct value value_of(enum value_type type, int64_t integer) {
    return (struct value){type, {{0, 0}}, {integer}};
}

static inline struct value value_of_text(enum value_type type, struct text text) {
    struct value value = {type, {{(uint32_t)text.size, 0}}, {0}};
    value.text = text.data;
    return value;
}

static inline bool value_is_number(struct value value) {
    return (value.type >= VALUE_INT && value.type <= VALUE_REAL) || value.type == VALUE_DECIMAL;
}

static inline bool value_has_text(struct value value) {
    return value.type >= VALUE_STRING && value.type <= VALUE_OBJECT;
}

static inline struct text value_text(struct value value) {
    return (struct text){value.text, value.size};
}

/* Turns "true" or "false", in any letter case, into that value. True if it is a truth value afterwards. */
bool truth_from(struct value *value);

/* Beside a number or a truth value, a string that spells one is that value. Two strings are equal only if
 * their bytes are. Null equals nothing, and arrays and objects go by their text. */
bool value_equal(struct value a, struct value b);
/* The same for `<` and `>`, where two strings that both spell numbers are those numbers. False is less than
 * true. Values that have no order between them are ORDER_DIFFERENT. */
enum value_order value_compare(struct value a, struct value b);

enum { VALUE_TEXT_BYTES = 32 };

/* A string's text, or the usual spelling of a number or a truth value, which may lie in `room`. False for any
 * other value. */
bool value_as_text(struct value value, char room[VALUE_TEXT_BYTES], struct text *text);
/* If the text is an unusual spelling of a number or a truth value, as 1.50, 007, 0x2f8 and TRUE are, gives
 * the usual one. */
bool value_respell(struct text text, char room[VALUE_TEXT_BYTES], struct text *usual);

/* As a person would read it: a string has no quotes. */
void value_write_plain(struct buffer *out, struct value value);
void value_write_json(struct buffer *out, struct value value);

#endif
