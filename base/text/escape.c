#include "base/text/escape.h"

#include <glib.h>

static void add_control(struct buffer *out, unsigned code) {
    switch (code) {
    case '\n': buffer_add_string(out, "\\n"); break;
    case '\r': buffer_add_string(out, "\\r"); break;
    case '\t': buffer_add_string(out, "\\t"); break;
    default: buffer_printf(out, "\\u%04x", code);
    }
}

/* Returns the number of bytes that the character took. */
static size_t add_wide(struct buffer *out, const char *at, size_t available) {
    gunichar code = g_utf8_get_char_validated(at, (gssize)MIN(available, 4));
    if (code > 0x10FFFF) {
        buffer_add_string(out, "\xEF\xBF\xBD");
        return 1;
    }
    size_t size = (size_t)g_unichar_to_utf8(code, NULL);
    if (code < 0xA0) {
        add_control(out, code);
    } else {
        buffer_add(out, at, size);
    }
    return size;
}

static void escape(struct buffer *out, struct text text, bool quoted) {
    for (size_t i = 0; i < text.size;) {
        size_t from = i;
        unsigned char c = 0;
        for (; i < text.size; i++) {
            c = (unsigned char)text.data[i];
            if (c < ' ' || c >= 0x7F || (quoted && (c == '"' || c == '\\'))) break;
        }
        buffer_add(out, text.data + from, i - from);
        if (i == text.size) return;
        if (c > 0x7F) {
            i += add_wide(out, text.data + i, text.size - i);
            continue;
        }
        if (c == '"' || c == '\\') {
            buffer_add(out, (char[]){'\\', (char)c}, 2);
        } else {
            add_control(out, c);
        }
        i++;
    }
}

void escape_json(struct buffer *out, struct text text) {
    buffer_add_char(out, '"');
    escape(out, text, true);
    buffer_add_char(out, '"');
}

void escape_json_part(struct buffer *out, struct text text) {
    escape(out, text, true);
}

void escape_controls(struct buffer *out, struct text text) {
    escape(out, text, false);
}
