/* Cuts a pattern file into tokens. It has no state: the parser asks for the token at an offset, and reads
 * regexes and alert texts itself, where the grammar says that one starts. */
#ifndef WEIR_PATTERNS_FRONT_CEP_LEXER_H
#define WEIR_PATTERNS_FRONT_CEP_LEXER_H

#include "base/report/diagnostics.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,     /* Keywords are contextual, so they are words too. */
    TOKEN_QUOTED,   /* `a field` */
    TOKEN_VARIABLE, /* $name */
    TOKEN_NUMBER,   /* With any letters after it, so durations too. */
    TOKEN_STRING,   /* Also 'text', and \"text\" as written inside the braces of an alert text. */
    TOKEN_SYMBOL,
    TOKEN_UNCLOSED, /* A quote with no partner on its line. */
};

struct token {
    enum token_kind kind;
    struct span span;
    struct text text;
};

/* The first token at or after `offset`. */
struct token lexer_token(struct text source, size_t offset);

static inline bool ends_line(struct text source, size_t at) {
    return at >= source.size || source.data[at] == '\n' || source.data[at] == '\r';
}

static inline size_t token_end(struct token token) {
    return (size_t)token.span.offset + token.span.size;
}

static inline bool token_is(struct token token, const char *spelling) {
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) && text_is(token.text, spelling);
}

#endif
