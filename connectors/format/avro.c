#include "connectors/format/avro.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text/escape.h"
#include "base/value/number.h"
#include "connectors/format/binary.h"

enum { DEPTH_MAX = 512 };

/* After a fault it gives zeros and empty texts. */
struct cursor {
    struct text rest;
    struct buffer *out;
    size_t size_max;
    const char *fault;
};

static void fail(struct cursor *cursor, const char *fault) {
    if (!cursor->fault) cursor->fault = fault;
    cursor->rest.size = 0;
}

static struct text take(struct cursor *cursor, uint64_t size) {
    if (size > cursor->rest.size) {
        fail(cursor, "the bytes end too soon");
        return text_of("");
    }
    struct text taken = {cursor->rest.data, size};
    cursor->rest = (struct text){taken.data + size, cursor->rest.size - size};
    return taken;
}

static int64_t take_long(struct cursor *cursor) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*take(cursor, 1).data;
        bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return (int64_t)(bits >> 1 ^ -(bits & 1));
    }
    fail(cursor, "a number has more than ten bytes");
    return 0;
}

static struct text take_sized(struct cursor *cursor) {
    int64_t size = take_long(cursor);
    if (size < 0) fail(cursor, "a length is negative");
    return take(cursor, (uint64_t)size);
}

static uint64_t take_little_endian(struct cursor *cursor, size_t size) {
    uint64_t bits = 0;
    struct text bytes = take(cursor, size);
    memcpy(&bits, bytes.data, bytes.size);
    return le64toh(bits);
}

static bool take_index(struct cursor *cursor, const struct avro_shape *shape, size_t *index) {
    *index = (size_t)take_long(cursor);
    if (*index >= shape->count)
        fail(cursor, shape->type == AVRO_ENUM ? "an enum has no such symbol" : "a union has no such branch");
    return !cursor->fault;
}

/* With the fewest digits that give the same float, so that 0.1 equals the 0.1 of a rule. */
static double widen(float narrow) {
    char digits[NUMBER_TEXT_BYTES];
    for (int count = FLT_DIG; count < FLT_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, narrow);
        if (strtof(digits, NULL) == narrow) return strtod(digits, NULL);
    }
    return narrow;
}

static void write_real(struct cursor *cursor, enum avro_type type) {
    union {
        uint32_t bits;
        float real;
    } narrow;
    union {
        uint64_t bits;
        double real;
    } wide;
    if (type == AVRO_FLOAT) {
        narrow.bits = (uint32_t)take_little_endian(cursor, sizeof narrow);
        wide.real = widen(narrow.real);
    } else {
        wide.bits = take_little_endian(cursor, sizeof wide);
    }
    /* Written in full, one beyond 64 bits would be taken for an id, and kept as a string. */
    if (isfinite(wide.real) && fabs(wide.real) >= 0x1p63) {
        buffer_printf(cursor->out, "%.16e", wide.real);
    } else {
        value_write_json(cursor->out, number_of_real(wide.real));
    }
}

/* The bytes are a big-endian integer in two's complement. */
static void write_decimal(struct buffer *out, struct text bytes, int scale) {
    bool is_negative = (unsigned char)bytes.data[0] >= 0x80;
    unsigned __int128 whole = is_negative ? ~(unsigned __int128)0 : 0;
    for (size_t i = 0; i < bytes.size; i++) whole = whole << 8 | (unsigned char)bytes.data[i];
    if (is_negative) {
        whole = -whole;
        buffer_add_char(out, '-');
    }
    size_t start = out->size;
    for (int place = 0; whole || place <= scale; place++, whole /= 10) {
        if (place && place == scale) buffer_add_char(out, '.');
        buffer_add_char(out, (char)('0' + whole % 10));
    }
    for (char *left = out->data + start, *right = out->data + out->size - 1; left < right; left++, right--) {
        char digit = *left;
        *left = *right;
        *right = digit;
    }
}

static void write_bytes(struct buffer *out, const struct avro_shape *shape, struct text bytes) {
    if (shape->is_decimal && bytes.size && bytes.size <= sizeof(__int128)) {
        write_decimal(out, bytes, shape->scale);
    } else {
        binary_write_json(out, bytes);
    }
}

static void write_value(struct cursor *cursor, const struct avro_shape *shape, int depth);

/* Items come in blocks. One with a negative count also tells its size in bytes. */
static void write_items(struct cursor *cursor, const struct avro_shape *shape, int depth) {
    bool is_map = shape->type == AVRO_MAP;
    buffer_add_char(cursor->out, is_map ? '{' : '[');
    size_t start = cursor->out->size;
    for (int64_t count = take_long(cursor); count; count = take_long(cursor)) {
        if (count < 0) take_long(cursor);
        for (uint64_t left = count < 0 ? -(uint64_t)count : (uint64_t)count; left && !cursor->fault; left--) {
            if (cursor->out->size > start) buffer_add_char(cursor->out, ',');
            if (is_map) {
                escape_json(cursor->out, take_sized(cursor));
                buffer_add_char(cursor->out, ':');
            }
            write_value(cursor, shape->parts[0], depth);
        }
    }
    buffer_add_char(cursor->out, is_map ? '}' : ']');
}

static void write_record(struct cursor *cursor, const struct avro_shape *shape, int depth) {
    buffer_add_char(cursor->out, '{');
    for (size_t i = 0; i < shape->count && !cursor->fault; i++) {
        if (i) buffer_add_char(cursor->out, ',');
        buffer_add_text(cursor->out, shape->names[i]);
        buffer_add_char(cursor->out, ':');
        write_value(cursor, shape->parts[i], depth);
    }
    buffer_add_char(cursor->out, '}');
}

static void write_value(struct cursor *cursor, const struct avro_shape *shape, int depth) {
    struct buffer *out = cursor->out;
    size_t index = 0;
    if (depth > DEPTH_MAX) fail(cursor, "it is nested more than 512 deep");
    if (out->size > cursor->size_max) fail(cursor, "it is too large as JSON");
    if (cursor->fault) return;
    switch (shape->type) {
    case AVRO_BOOLEAN: buffer_add_string(out, *take(cursor, 1).data ? "true" : "false"); break;
    case AVRO_INT:
    case AVRO_LONG: value_write_json(out, number_of_whole(take_long(cursor))); break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE: write_real(cursor, shape->type); break;
    case AVRO_STRING: escape_json(out, take_sized(cursor)); break;
    case AVRO_BYTES: write_bytes(out, shape, take_sized(cursor)); break;
    case AVRO_FIXED: write_bytes(out, shape, take(cursor, shape->count)); break;
    case AVRO_ENUM:
        if (take_index(cursor, shape, &index)) buffer_add_text(out, shape->names[index]);
        break;
    case AVRO_UNION:
        if (take_index(cursor, shape, &index)) write_value(cursor, shape->parts[index], depth);
        break;
    case AVRO_ARRAY:
    case AVRO_MAP: write_items(cursor, shape, depth + 1); break;
    case AVRO_RECORD: write_record(cursor, shape, depth + 1); break;
    case AVRO_NULL: buffer_add_string(out, "null"); break;
    }
}

const char *avro_write_json(struct buffer *out, size_t size_max, const struct avro_shape *shape,
                            struct text bytes) {
    struct cursor cursor = {bytes, out, size_max, NULL};
    if (shape->type == AVRO_BYTES) {
        write_bytes(out, shape, take(&cursor, bytes.size));
    } else {
        write_value(&cursor, shape, 0);
    }
    if (cursor.rest.size) fail(&cursor, "bytes are left over");
    return cursor.fault;
}
