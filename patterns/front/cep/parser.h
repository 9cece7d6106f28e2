/* The state and the helpers that the parts of the recursive-descent parser share. A part that fails has
 * reported why, and returns NULL or false. */
#ifndef WEIR_PATTERNS_FRONT_CEP_PARSER_H
#define WEIR_PATTERNS_FRONT_CEP_PARSER_H

#include "patterns/front/cep/cep.h"
#include "patterns/front/cep/lexer.h"

struct parser {
    const struct source *source;
    struct diagnostics *diagnostics;
    struct schema *schema; /* Gains every field that is named. */
    struct arena *arena;   /* That of the rule being read. */
    struct token token, previous;
    unsigned depth;
    bool texts_have_holes; /* In a `field`. */
};

/* Continues at the first token at or after `offset`. */
void parser_seek(struct parser *parser, size_t offset);
/* Returns the token that it passes. */
struct token parser_advance(struct parser *parser);
struct token parser_peek(const struct parser *parser);
bool parser_accept(struct parser *parser, const char *spelling);
bool parser_expect(struct parser *parser, const char *spelling);
/* Expects the partner of `opener`, and names the opener's line if it is missing. */
bool parser_close(struct parser *parser, struct token opener, const char *closer);

/* Reports an error, as diagnose_error does. This and the next return NULL, which also serves as false. */
void *parser_fail(struct parser *parser, struct span span, const char *format, ...) PRINTF_LIKE(3, 4);
/* Reports that the current token is not the `wanted` thing, with a hint where the mistake is a common one.
 * `words`, which may be NULL, is a NULL-terminated list of words that would have done. */
void *parser_unexpected(struct parser *parser, const char *wanted, const char *const *words);

/* A word, copied to the arena. */
const char *parser_name(struct parser *parser, const char *wanted);
/* A `$name`, likewise. */
const char *parser_variable(struct parser *parser, const char *wanted, struct span *span);
bool parser_duration(struct parser *parser, const char *keyword, event_time *duration);
/* A duration above zero. */
bool parser_limit(struct parser *parser, const char *keyword, event_time *duration);

/* literal.c */
/* A node whose value is a copy of the text. */
struct expr *text_node(struct parser *parser, enum expr_kind kind, struct span span, struct text text);
struct expr *parse_number(struct parser *parser);
struct expr *parse_string(struct parser *parser);
/* A string, or where texts have holes, a template. */
struct expr *parse_text(struct parser *parser);
void refuse_large_number(struct parser *parser, struct span span);
struct expr *parse_regex(struct parser *parser);
struct expr *parse_template(struct parser *parser);
/* expression.c */
struct expr *parse_expression(struct parser *parser);
struct expr *parse_unary(struct parser *parser);
const struct field *parse_field_path(struct parser *parser);

/* variables.c */
bool parse_action(struct parser *parser, struct rule_ir *rule);
bool parse_declaration(struct parser *parser, struct declaration *declaration);
/* pattern.c: fills the rule's pattern and steps. */
bool parse_pattern(struct parser *parser, struct rule_ir *rule);

#endif
