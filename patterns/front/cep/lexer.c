#include "patterns/front/cep/lexer.h"

#include <glib.h>

/* The source is valid UTF-8, and every offset is that of a character. */
static gunichar character_at(struct text source, size_t at) {
    return at < source.size ? g_utf8_get_char(source.data + at) : 0;
}

static size_t after_character(struct text source, size_t at) {
    return (size_t)(g_utf8_next_char(source.data + at) - source.data);
}

static size_t skip_blanks(struct text source, size_t at) {
    for (;;) {
        gunichar c = character_at(source, at);
        if (c == '#') {
            while (!ends_line(source, at)) at++;
        } else if (g_unichar_isspace(c) || c == 0xFEFF) {
            at = after_character(source, at);
        } else {
            return at;
        }
    }
}

static bool in_word(gunichar c) {
    return c == '_' || g_unichar_isalnum(c) || g_unichar_ismark(c);
}

static size_t skip_word(struct text source, size_t at) {
    while (in_word(character_at(source, at))) at = after_character(source, at);
    return at;
}

static size_t skip_number(struct text source, size_t at) {
    for (;; at++) {
        at = skip_word(source, at);
        if (at + 1 >= source.size || !is_digit(source.data[at + 1])) return at;
        char c = source.data[at];
        bool exponent_sign = (c == '-' || c == '+') && g_ascii_tolower(source.data[at - 1]) == 'e';
        if (c != '.' && !exponent_sign) return at;
    }
}

static bool starts_with(struct text source, size_t at, const char *prefix) {
    return source.size - at >= strlen(prefix) && memcmp(source.data + at, prefix, strlen(prefix)) == 0;
}

/* Returns the offset after the closing quote, or 0 if the line has none. */
static size_t skip_quoted(struct text source, size_t at, const char *quote) {
    for (at += strlen(quote); !ends_line(source, at); at++) {
        if (starts_with(source, at, quote)) return at + strlen(quote);
        if (source.data[at] == '\\' && *quote != '`' && *quote != '\'' && !ends_line(source, at + 1)) at++;
    }
    return 0;
}

static size_t skip_symbol(struct text source, size_t at) {
    /* The last five are not in the language, but get a hint of their own. */
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "&&", "||", "<>", "=~", "->"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (starts_with(source, at, pairs[i])) return at + 2;
    }
    return after_character(source, at);
}

static struct token token_between(struct text source, enum token_kind kind, size_t from, size_t to) {
    return (struct token){kind, {(uint32_t)from, (uint32_t)(to - from)}, {source.data + from, to - from}};
}

struct token lexer_token(struct text source, size_t offset) {
    size_t at = skip_blanks(source, offset);
    if (at == source.size) return token_between(source, TOKEN_END, offset, offset);
    char c = source.data[at];
    if (is_digit(c)) return token_between(source, TOKEN_NUMBER, at, skip_number(source, at));
    if (in_word(character_at(source, at)))
        return token_between(source, TOKEN_WORD, at, skip_word(source, at));
    if (c == '$' && in_word(character_at(source, at + 1)))
        return token_between(source, TOKEN_VARIABLE, at, skip_word(source, at + 1));
    if (c == '"' || c == '\'' || c == '`' || starts_with(source, at, "\\\"")) {
        size_t end = skip_quoted(source, at, c == '\\' ? "\\\"" : (char[]){c, 0});
        if (!end) return token_between(source, TOKEN_UNCLOSED, at, at + 1);
        return token_between(source, c == '`' ? TOKEN_QUOTED : TOKEN_STRING, at, end);
    }
    return token_between(source, TOKEN_SYMBOL, at, skip_symbol(source, at));
}
