#include "base/text/wire.h"

#include <glib.h>
#include <math.h>

void wire_put_string(struct buffer *out, const char *string) {
    wire_put_text(out, (struct text){string, strlen(string) + 1});
}

void wire_put_value(struct buffer *out, struct value value) {
    wire_put(out, value.type);
    if (value_has_text(value)) {
        wire_put_text(out, value_text(value));
    } else {
        wire_put(out, value.big);
    }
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

struct value wire_get_value(struct wire *wire) {
    uint64_t type = wire_get(wire);
    if (!wire_expect(wire, type <= VALUE_OBJECT)) return value_null();
    struct value value = type >= VALUE_STRING
                             ? value_of_text((enum value_type)type, wire_get_text(wire))
                             : (struct value){.type = (enum value_type)type, .big = wire_get(wire)};
    bool sound = value_has_text(value) ? !value.size || memchr(value.text, 0, value.size) ||
                                             g_utf8_validate_len(value.text, value.size, NULL)
                                       : value.type != VALUE_REAL || isfinite(value.real);
    return wire_expect(wire, sound) ? value : value_null();
}
