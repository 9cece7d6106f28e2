/* Numbers, texts and values as bytes that mean the same on every machine and in every release. */
#ifndef WEIR_BASE_VALUE_WIRE_H
#define WEIR_BASE_VALUE_WIRE_H

#include "base/value/value.h"

/* Seven bits to a byte, the lowest first. */
static inline void wire_put(struct buffer *out, uint64_t number) {
    char *start = buffer_room(out, 10), *at = start;
    for (; number >= 0x80; number >>= 7) *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    out->size += (size_t)(at - start);
}

static inline void wire_put_signed(struct buffer *out, int64_t number) {
    wire_put(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static inline void wire_put_text(struct buffer *out, struct text text) {
    wire_put(out, text.size);
    buffer_add_text(out, text);
}

/* With its NUL, so that it can be read in place. */
void wire_put_string(struct buffer *out, const char *string);
void wire_put_value(struct buffer *out, struct value value);

/* After a failure, every read gives zero or nothing. So a reader need check only at the end, and in loops. */
struct wire {
    struct text rest;
    bool failed;
};

/* Fails the wire unless the condition holds. Returns whether it has not failed. */
static inline bool wire_expect(struct wire *wire, bool condition) {
    if (!condition) *wire = (struct wire){{"", 0}, true};
    return !wire->failed;
}

/* Whether there is more to read. */
static inline bool wire_has_more(const struct wire *wire) {
    return wire->rest.size > 0;
}

uint64_t wire_get(struct wire *wire);
int64_t wire_get_signed(struct wire *wire);
/* A number of items that follow, each of at least a byte. */
size_t wire_get_count(struct wire *wire);
/* These borrow from the bytes. */
struct text wire_get_text(struct wire *wire);
const char *wire_get_string(struct wire *wire);
struct value wire_get_value(struct wire *wire);

#endif
