#include "base/value/wire.h"

#include <glib.h>
#include <math.h>

#include "base/value/number.h"

void wire_put_string(struct buffer *out, const char *string) {
    wire_put_text(out, (struct text){string, strlen(string) + 1});
}

enum { WIRE_CELL = 64 }; /* In place of a type. */

void wire_put_value(struct buffer *out, struct value value) {
    wire_put(out, value.is_cell ? WIRE_CELL : value.type);
    if (value_has_text(value)) {
        wire_put_text(out, value_text(value));
    } else {
        wire_put(out, value.big);
    }
    if (value.type == VALUE_DECIMAL) wire_put(out, value.size);
}

uint64_t wire_get(struct wire *wire) {
    uint64_t number = 0;
    for (size_t i = 0; i < wire->rest.size && i < 10; i++) {
        unsigned char byte = (unsigned char)wire->rest.data[i];
        number |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte & 0x80) continue;
        wire->rest = (struct text){wire->rest.data + i + 1, wire->rest.size - i - 1};
        return number;
    }
    wire_expect(wire, false);
    return 0;
}

int64_t wire_get_signed(struct wire *wire) {
    uint64_t number = wire_get(wire);
    return (int64_t)(number >> 1 ^ (number & 1 ? UINT64_MAX : 0));
}

size_t wire_get_count(struct wire *wire) {
    uint64_t count = wire_get(wire);
    return wire_expect(wire, count <= wire->rest.size) ? count : 0;
}

struct text wire_get_text(struct wire *wire) {
    size_t size = wire_get_count(wire);
    struct text text = {wire->rest.data, size};
    wire->rest = (struct text){text.data + size, wire->rest.size - size};
    return text;
}

const char *wire_get_string(struct wire *wire) {
    struct text text = wire_get_text(wire);
    return wire_expect(wire, text.size && !text.data[text.size - 1]) ? text.data : "";
}

static bool is_sound(struct value value) {
    if (value.type == VALUE_DECIMAL) return value.size <= DECIMAL_SCALE_MAX && value.integer != INT64_MIN;
    if (!value_has_text(value)) return value.type != VALUE_REAL || isfinite(value.real);
    return !value.size || memchr(value.text, 0, value.size) ||
           g_utf8_validate_len(value.text, value.size, NULL);
}

struct value wire_get_value(struct wire *wire) {
    uint64_t type = wire_get(wire);
    if (!wire_expect(wire, type <= VALUE_DECIMAL || type == WIRE_CELL)) return value_null();
    struct value value = {.type = type == WIRE_CELL ? VALUE_STRING : (enum value_type)type};
    if (value_has_text(value)) {
        value = value_of_text(value.type, wire_get_text(wire));
        value.is_cell = type == WIRE_CELL;
    } else {
        value.big = wire_get(wire);
    }
    if (value.type == VALUE_DECIMAL) value.size = (uint8_t)wire_get(wire);
    return wire_expect(wire, is_sound(value)) ? value : value_null();
}
