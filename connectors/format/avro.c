#include "connectors/format/avro.h"

#include <endian.h>
#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text/escape.h"
#include "base/value/number.h"
#include "connectors/format/bytes_as_json.h"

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

static bool take_index(struct cursor *cursor, const struct avro_schema *schema, size_t *index) {
    *index = (size_t)take_long(cursor);
    if (*index >= schema->count)
        fail(cursor, schema->type == AVRO_ENUM ? "an enum has no such symbol" : "a union has no such branch");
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

static void write_bytes(struct buffer *out, const struct avro_schema *schema, struct text bytes) {
    if (schema->is_decimal && bytes.size && bytes.size <= sizeof(__int128)) {
        write_decimal(out, bytes, schema->scale);
    } else {
        binary_write_json(out, bytes);
    }
}

static void write_value(struct cursor *cursor, const struct avro_schema *schema, int depth);

/* Items come in blocks. One with a negative count also tells its size in bytes. */
static void write_items(struct cursor *cursor, const struct avro_schema *schema, int depth) {
    bool is_map = schema->type == AVRO_MAP;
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
            write_value(cursor, schema->parts[0], depth);
        }
    }
    buffer_add_char(cursor->out, is_map ? '}' : ']');
}

static void write_record(struct cursor *cursor, const struct avro_schema *schema, int depth) {
    buffer_add_char(cursor->out, '{');
    for (size_t i = 0; i < schema->count && !cursor->fault; i++) {
        if (i) buffer_add_char(cursor->out, ',');
        buffer_add_text(cursor->out, schema->names[i]);
        buffer_add_char(cursor->out, ':');
        write_value(cursor, schema->parts[i], depth);
    }
    buffer_add_char(cursor->out, '}');
}

static void write_value(struct cursor *cursor, const struct avro_schema *schema, int depth) {
    struct buffer *out = cursor->out;
    size_t index = 0;
    if (depth > DEPTH_MAX) fail(cursor, "it is nested more than 512 deep");
    if (out->size > cursor->size_max) fail(cursor, "it is too large as JSON");
    if (cursor->fault) return;
    switch (schema->type) {
    case AVRO_BOOLEAN: buffer_add_string(out, *take(cursor, 1).data ? "true" : "false"); break;
    case AVRO_INT:
    case AVRO_LONG: value_write_json(out, number_of_whole(take_long(cursor))); break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE: write_real(cursor, schema->type); break;
    case AVRO_STRING: escape_json(out, take_sized(cursor)); break;
    case AVRO_BYTES: write_bytes(out, schema, take_sized(cursor)); break;
    case AVRO_FIXED: write_bytes(out, schema, take(cursor, schema->count)); break;
    case AVRO_ENUM:
        if (take_index(cursor, schema, &index)) buffer_add_text(out, schema->names[index]);
        break;
    case AVRO_UNION:
        if (take_index(cursor, schema, &index)) write_value(cursor, schema->parts[index], depth);
        break;
    case AVRO_ARRAY:
    case AVRO_MAP: write_items(cursor, schema, depth + 1); break;
    case AVRO_RECORD: write_record(cursor, schema, depth + 1); break;
    case AVRO_NULL: buffer_add_string(out, "null"); break;
    }
}

const char *avro_write_json(struct buffer *out, size_t size_max, const struct avro_schema *schema,
                            struct text bytes) {
    struct cursor cursor = {bytes, out, size_max, NULL};
    if (schema->type == AVRO_BYTES) {
        write_bytes(out, schema, take(&cursor, bytes.size));
    } else {
        write_value(&cursor, schema, 0);
    }
    if (cursor.rest.size) fail(&cursor, "bytes are left over");
    return cursor.fault;
}

static bool write_json(const struct payload *payload, struct buffer *out, struct error *err) {
    const struct avro_context *context = payload->schema;
    const char *fault = avro_write_json(out, EVENT_BYTES_MAX, context->root, payload->bytes);
    return !fault || error_set(err, "it does not fit its Avro schema, %s: %s", context->name, fault);
}

/* Takes the quotes off a name, and counts it against the size of the JSON. False if it has an escape. */
static bool take_name(struct cursor *cursor, struct text quoted, struct text *name) {
    enum { VALUE_BYTES_MAX = 40 }; /* With its punctuation, and without a string's text. */
    if (cursor->size_max < quoted.size + VALUE_BYTES_MAX) return false;
    cursor->size_max -= quoted.size + VALUE_BYTES_MAX;
    *name = (struct text){quoted.data + 1, quoted.size - 2};
    return !memchr(name->data, '\\', name->size);
}

/* Reads one value, and puts it into the node's slot if there is a node. Of what is wanted it takes records,
 * strings and numbers, and declines the rest. A rare type is read by writing its JSON. */
static bool decode_value(struct cursor *cursor, const struct avro_schema *schema, const struct lookup *node,
                         struct slots *slots, int depth) {
    size_t index = 0, start = cursor->out->size;
    if (schema->type == AVRO_UNION && take_index(cursor, schema, &index)) schema = schema->parts[index];
    struct value value = value_null();
    struct text name;
    if (schema->type == AVRO_RECORD) {
        if (depth >= DEPTH_MAX || (node && (node->slot != NO_SLOT || node->index_count))) return false;
        for (size_t i = 0; i < schema->count; i++) {
            if (!take_name(cursor, schema->names[i], &name) ||
                !decode_value(cursor, schema->parts[i], node ? lookup_name(node, name) : NULL, slots,
                              depth + 1))
                return false;
        }
    } else if (schema->type == AVRO_INT || schema->type == AVRO_LONG) {
        value = value_of(VALUE_INT, take_long(cursor));
    } else if (schema->type == AVRO_BOOLEAN) {
        value = value_of(VALUE_BOOL, *take(cursor, 1).data != 0);
    } else if (schema->type == AVRO_STRING) {
        value = value_of_text(VALUE_STRING, take_sized(cursor));
        if (node && !g_utf8_validate_len(value.text, value.size, NULL)) return false;
    } else if (schema->type == AVRO_ENUM && take_index(cursor, schema, &index)) {
        if (!take_name(cursor, schema->names[index], &name)) return false;
        value = value_of_text(VALUE_STRING, name);
    } else if (!node && (schema->type == AVRO_FLOAT || schema->type == AVRO_DOUBLE)) {
        take(cursor, schema->type == AVRO_FLOAT ? sizeof(float) : sizeof(double));
    } else if (schema->type != AVRO_NULL) {
        write_value(cursor, schema, depth);
        struct text json = {buffer_text(cursor->out).data + start, cursor->out->size - start};
        if (node && (!number_parse(json, &value) || fabs(number_real(value)) >= 0x1p63)) return false;
    }
    if (node && value.type != VALUE_NULL) slots_put(slots, node, value);
    return !cursor->fault;
}

/* The two bounds together keep the record's JSON below the limit. */
static bool decode(const struct payload *payload, const struct lookup *lookup, struct slots *slots,
                   struct buffer *scratch) {
    const struct avro_schema *root = ((const struct avro_context *)payload->schema)->root;
    struct cursor cursor = {payload->bytes, scratch, EVENT_BYTES_MAX / 2, NULL};
    return root->type == AVRO_RECORD && payload->bytes.size <= EVENT_BYTES_MAX / 16 &&
           decode_value(&cursor, root, lookup, slots, 0) && !cursor.rest.size &&
           scratch->size <= cursor.size_max;
}

const struct format avro_format = {.write_json = write_json, .decode = decode};
