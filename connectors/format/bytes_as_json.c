#include "connectors/format/bytes_as_json.h"

#include <glib.h>

#include "base/text/escape.h"

void binary_write_json(struct buffer *out, struct text bytes) {
    static const char digits[] = "0123456789abcdef";
    if (!bytes.data) {
        buffer_add_string(out, "null");
    } else if (g_utf8_validate_len(bytes.data, bytes.size, NULL)) {
        escape_json(out, bytes);
    } else {
        buffer_add_string(out, "\"0x");
        for (size_t i = 0; i < bytes.size; i++) {
            unsigned char byte = (unsigned char)bytes.data[i];
            buffer_add(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
        }
        buffer_add_char(out, '"');
    }
}
