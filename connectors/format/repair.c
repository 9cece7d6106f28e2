#include "connectors/format/repair.h"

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

struct repair {
    struct buffer *out;
    struct text json;
    size_t at;
    bool was_invalid;
};

static void copy(struct repair *repair, size_t size) {
    buffer_add(repair->out, repair->json.data + repair->at, size);
    repair->at += size;
}

static void replace(struct repair *repair, size_t size, const char *replacement) {
    buffer_add_string(repair->out, replacement);
    repair->at += size;
}

static size_t span_of(struct text json, size_t at, const char *characters) {
    size_t end = at;
    while (end < json.size && json.data[end] && strchr(characters, json.data[end])) end++;
    return end - at;
}

static void repair_escape(struct repair *repair) {
    struct text json = repair->json;
    size_t at = repair->at;
    int half = surrogate_at(json, at);
    struct text start = {json.data, MIN(json.size, at + 6)};
    if (half == 1 && surrogate_at(json, at + 6) == 2) {
        copy(repair, 12);
    } else if (half) {
        replace(repair, 6, "\\ufffd");
    } else if (span_of(start, at + 1, "\"\\/bfnrt") ||
               (span_of(start, at + 1, "u") && span_of(start, at + 2, "0123456789abcdefABCDEF") == 4)) {
        copy(repair, 2);
    } else {
        replace(repair, 1, "\\\\");
        repair->was_invalid = true;
    }
}

static void repair_character(struct repair *repair) {
    struct text rest = {repair->json.data + repair->at, repair->json.size - repair->at};
    size_t size = text_character_size(rest);
    if (size && (unsigned char)*rest.data >= ' ') {
        copy(repair, size);
        return;
    }
    escape_controls(repair->out, (struct text){rest.data, 1});
    repair->at++;
    repair->was_invalid = true;
}

static bool is_plain(unsigned char c) {
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
}

static void repair_string(struct repair *repair) {
    struct text json = repair->json;
    for (size_t end = repair->at + 1;; end = repair->at) {
        while (end < json.size && is_plain((unsigned char)json.data[end])) end++;
        bool closes = end < json.size && json.data[end] == '"';
        copy(repair, end + closes - repair->at);
        if (closes || end == json.size) return;
        (json.data[end] == '\\' ? repair_escape : repair_character)(repair);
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
static void repair_word(struct repair *repair, enum quoting quoting) {
    struct text word = {repair->json.data + repair->at, 0};
    while (repair->at + word.size < repair->json.size && is_in_word(word.data[word.size])) word.size++;
    if (is_not_finite(word)) {
        replace(repair, word.size, "null");
        repair->was_invalid = true;
        return;
    }
    bool quotes = (is_digit(*word.data) || *word.data == '-') &&
                  (quoting == QUOTE_ALL || is_beyond_range(word, quoting));
    if (quotes) buffer_add_char(repair->out, '"');
    copy(repair, word.size);
    if (quotes) buffer_add_char(repair->out, '"');
}

static bool rewrite(struct buffer *out, struct text json, enum quoting quoting) {
    struct repair repair = {out, json, 0, false};
    for (char before = 0; repair.at < json.size;) {
        char c = json.data[repair.at];
        if (c == '"') {
            repair_string(&repair);
        } else if (is_in_word(c) && before != '{') {
            repair_word(&repair, quoting);
        } else {
            copy(&repair, 1);
        }
        if (!is_space(c)) before = c;
    }
    return repair.was_invalid;
}

bool json_repair(struct buffer *out, struct text json) {
    return rewrite(out, json, QUOTE_BEYOND_64_BITS);
}

void json_repair_for_jansson(struct buffer *out, struct text json) {
    rewrite(out, json, QUOTE_BEYOND_63_BITS);
}

void json_quote_numbers(struct buffer *out, struct text json) {
    rewrite(out, json, QUOTE_ALL);
}
