#include "connectors/format/mend.h"

#include <glib.h>

#include "base/data/number.h"

/* 1 for \uD800 to \uDBFF, 2 for \uDC00 to \uDFFF, and otherwise 0. */
static int surrogate_at(struct text json, size_t at) {
    const char *escape = json.data + at;
    if (at + 6 > json.size || escape[0] != '\\' || escape[1] != 'u' || g_ascii_tolower(escape[2]) != 'd' ||
        !g_ascii_isxdigit(escape[4]) || !g_ascii_isxdigit(escape[5]))
        return 0;
    int digit = g_ascii_xdigit_value(escape[3]);
    return digit >= 12 ? 2 : digit >= 8;
}

static size_t mend_escape(struct buffer *out, struct text json, size_t at) {
    int half = surrogate_at(json, at);
    size_t size = half == 1 && surrogate_at(json, at + 6) == 2 ? 12 : half ? 6 : MIN(2, json.size - at);
    buffer_add(out, size == 6 ? "\\ufffd" : json.data + at, size);
    return size;
}

static size_t mend_number(struct buffer *out, struct text json, size_t at) {
    struct text token = {json.data + at, 0};
    while (at + token.size < json.size && token.data[token.size] &&
           strchr("0123456789+-.eE", token.data[token.size]))
        token.size++;
    struct value number;
    bool fits =
        token.size < 5 || (number_parse(token, &number) &&
                           (number.type != VALUE_REAL || memchr(token.data, '.', token.size) ||
                            memchr(token.data, 'e', token.size) || memchr(token.data, 'E', token.size)));
    char *text = fits ? NULL : g_strndup(token.data, token.size);
    bool quotes = text && g_regex_match_simple("^-?(0|[1-9]\\d*)(\\.\\d+)?([eE][-+]?\\d+)?$", text, 0, 0);
    g_free(text);
    if (quotes) buffer_add_char(out, '"');
    buffer_add_text(out, token);
    if (quotes) buffer_add_char(out, '"');
    return token.size;
}

void json_mend(struct buffer *out, struct text json) {
    bool quoted = false;
    char before = 0;
    for (size_t at = 0; at < json.size;) {
        char c = json.data[at];
        if (c == '\\' && quoted) {
            at += mend_escape(out, json, at);
        } else if (!quoted && (c == '-' || is_digit(c)) && before != '{') {
            at += mend_number(out, json, at);
        } else {
            quoted ^= c == '"';
            buffer_add_char(out, json.data[at++]);
        }
        if (!is_space(c)) before = c;
    }
}
