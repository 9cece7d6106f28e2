#include "connectors/format/mend.h"

#include <glib.h>

#include "base/text/escape.h"
#include "base/value/number.h"

/* 1 for \uD800 to \uDBFF, 2 for \uDC00 to \uDFFF, and otherwise 0. */
static int surrogate_at(struct text json, size_t at) {
    const char *escape = json.data + at;
    if (at + 6 > json.size || escape[0] != '\\' || escape[1] != 'u' || g_ascii_tolower(escape[2]) != 'd' ||
        !g_ascii_isxdigit(escape[4]) || !g_ascii_isxdigit(escape[5]))
        return 0;
    int digit = g_ascii_xdigit_value(escape[3]);
    return digit >= 12 ? 2 : digit >= 8;
}

enum quoting { QUOTE_BEYOND_64_BITS, QUOTE_BEYOND_63_BITS, QUOTE_ALL };

struct mending {
    struct buffer *out;
    struct text json;
    size_t at;
    bool was_invalid;
};

static void copy(struct mending *mending, size_t size) {
    buffer_add(mending->out, mending->json.data + mending->at, size);
    mending->at += size;
}

static void replace(struct mending *mending, size_t size, const char *replacement) {
    buffer_add_string(mending->out, replacement);
    mending->at += size;
}

static size_t span_of(struct text json, size_t at, const char *characters) {
    size_t end = at;
    while (end < json.size && json.data[end] && strchr(characters, json.data[end])) end++;
    return end - at;
}

static void mend_escape(struct mending *mending) {
    struct text json = mending->json;
    size_t at = mending->at;
    int half = surrogate_at(json, at);
    struct text start = {json.data, MIN(json.size, at + 6)};
    if (half == 1 && surrogate_at(json, at + 6) == 2) {
        copy(mending, 12);
    } else if (half) {
        replace(mending, 6, "\\ufffd");
    } else if (span_of(start, at + 1, "\"\\/bfnrt") ||
               (span_of(start, at + 1, "u") && span_of(start, at + 2, "0123456789abcdefABCDEF") == 4)) {
        copy(mending, 2);
    } else {
        replace(mending, 1, "\\\\");
        mending->was_invalid = true;
    }
}

static void mend_character(struct mending *mending) {
    struct text rest = {mending->json.data + mending->at, mending->json.size - mending->at};
    size_t size = text_character_size(rest);
    if (size && (unsigned char)*rest.data >= ' ') {
        copy(mending, size);
        return;
    }
    escape_controls(mending->out, (struct text){rest.data, 1});
    mending->at++;
    mending->was_invalid = true;
}

static bool is_plain(unsigned char c) {
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
}

static void mend_string(struct mending *mending) {
    struct text json = mending->json;
    for (size_t end = mending->at + 1;; end = mending->at) {
        while (end < json.size && is_plain((unsigned char)json.data[end])) end++;
        bool closes = end < json.size && json.data[end] == '"';
        copy(mending, end + closes - mending->at);
        if (closes || end == json.size) return;
        (json.data[end] == '\\' ? mend_escape : mend_character)(mending);
    }
}

/* As Python, JavaScript, C and Go write them. */
static bool is_not_finite(struct text word) {
    if (*word.data == '-' || *word.data == '+') word = (struct text){word.data + 1, word.size - 1};
    return text_is_like(word, "nan") || text_is_like(word, "inf") || text_is_like(word, "infinity");
}

static bool is_beyond_range(struct text word, enum quoting quoting) {
    struct value number;
    bool is_whole = span_of(word, 0, "-0123456789") == word.size;
    if (word.size < 5) return false;
    if (number_parse(word, &number) && (!is_whole || number.type == VALUE_INT ||
                                        (number.type == VALUE_BIG && quoting == QUOTE_BEYOND_64_BITS)))
        return false;
    char *text = g_strndup(word.data, word.size);
    bool is_number = g_regex_match_simple("^-?(0|[1-9]\\d*+)(\\.\\d++)?([eE][-+]?\\d++)?$", text, 0, 0);
    g_free(text);
    return is_number;
}

static bool is_in_word(char c) {
    return g_ascii_isalnum(c) || c == '-' || c == '+' || c == '.';
}

/* A number, or a word such as `true`. */
static void mend_word(struct mending *mending, enum quoting quoting) {
    struct text word = {mending->json.data + mending->at, 0};
    while (mending->at + word.size < mending->json.size && is_in_word(word.data[word.size])) word.size++;
    if (is_not_finite(word)) {
        replace(mending, word.size, "null");
        mending->was_invalid = true;
        return;
    }
    bool quotes = (is_digit(*word.data) || *word.data == '-') &&
                  (quoting == QUOTE_ALL || is_beyond_range(word, quoting));
    if (quotes) buffer_add_char(mending->out, '"');
    copy(mending, word.size);
    if (quotes) buffer_add_char(mending->out, '"');
}

static bool rewrite(struct buffer *out, struct text json, enum quoting quoting) {
    struct mending mending = {out, json, 0, false};
    for (char before = 0; mending.at < json.size;) {
        char c = json.data[mending.at];
        if (c == '"') {
            mend_string(&mending);
        } else if (is_in_word(c) && before != '{') {
            mend_word(&mending, quoting);
        } else {
            copy(&mending, 1);
        }
        if (!is_space(c)) before = c;
    }
    return mending.was_invalid;
}

bool json_mend(struct buffer *out, struct text json) {
    return rewrite(out, json, QUOTE_BEYOND_64_BITS);
}

void json_mend_for_jansson(struct buffer *out, struct text json) {
    rewrite(out, json, QUOTE_BEYOND_63_BITS);
}

void json_quote_numbers(struct buffer *out, struct text json) {
    rewrite(out, json, QUOTE_ALL);
}
