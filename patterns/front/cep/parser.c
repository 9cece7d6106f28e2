#include "patterns/front/cep/parser.h"

void parser_seek(struct parser *parser, size_t offset) {
    parser->token = lexer_token(parser->source->text, offset);
}

struct token parser_advance(struct parser *parser) {
    parser->previous = parser->token;
    parser->token = parser_peek(parser);
    return parser->previous;
}

struct token parser_peek(const struct parser *parser) {
    return lexer_token(parser->source->text, token_end(parser->token));
}

bool parser_accept(struct parser *parser, const char *spelling) {
    if (!token_is(parser->token, spelling)) return false;
    parser_advance(parser);
    return true;
}

bool parser_expect(struct parser *parser, const char *spelling) {
    if (parser_accept(parser, spelling)) return true;
    return parser_unexpected(parser, arena_printf(parser->arena, "`%s`", spelling),
                             (const char *const[]){spelling, NULL});
}

bool parser_close(struct parser *parser, struct token opener, const char *closer) {
    if (parser_accept(parser, closer)) return true;
    size_t line = source_line(parser->source, opener.span.offset);
    return parser_unexpected(
        parser,
        arena_printf(parser->arena, "`%s` to close the `%c` on line %zu", closer, *opener.text.data, line),
        NULL);
}

void *parser_fail(struct parser *parser, struct span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose_verror(parser->diagnostics, parser->source, span, format, arguments);
    va_end(arguments);
    return NULL;
}

/* For what people bring from other languages, and from word processors. */
static const char *habit_hint(const struct parser *parser) {
    static const struct {
        const char *written, *hint;
    } habits[] = {
        {"=", "to compare, write `==`"},
        {"&&", "write `and`"},
        {"&", "write `and`"},
        {"||", "write `or`"},
        {"|", "write `or`"},
        {"!", "write `not`"},
        {"<>", "write `!=`"},
        {"=~", "write `matches /regex/`"},
        {"like", "write `contains`, `startswith`, `endswith` or `matches /regex/`"},
        {"is", "write `== null` or `!= null`"},
        {"->", "write `then`"},
        {"followedBy", "write `then`"},
        {"‘", "text goes in straight quotes: \"like this\""},
        {"“", "text goes in straight double quotes: \"like this\""},
        {"”", "text goes in straight double quotes: \"like this\""},
        {"@", "a field with such a name goes in backticks: `@timestamp`"},
        {";", "leave it out: clauses need no separator"},
        {":", "leave it out: a clause's value follows its keyword directly"},
    };
    for (size_t i = 0; i < COUNT_OF(habits); i++) {
        if (token_is(parser->token, habits[i].written)) return habits[i].hint;
    }
    if (token_is(parser->token, "/") && token_is(parser_peek(parser), "/"))
        return "a comment starts with `#`";
    if (token_is(parser->token, "-") && parser->previous.kind == TOKEN_WORD)
        return "a name is letters, digits and `_`";
    return NULL;
}

static const char *spelling_hint(const struct parser *parser, const char *const *words) {
    static const char *const infixes[] = {
        "and",  "or",    "in",    "contains", "startswith", "endswith",    "matches",      "then",
        "next", "where", "until", "gap",      "greedy",     "consecutive", "combinations", NULL};
    if (parser->token.kind != TOKEN_WORD) return NULL;
    for (size_t i = 0; infixes[i]; i++) {
        if (!token_is(parser->token, infixes[i])) continue;
        return i >= 9 ? "a step's parts go in this order: NAME, quantifier, modifiers, where, until, gap"
                      : NULL;
    }
    struct nearest nearest = {.word = parser->token.text};
    for (; words && *words; words++) nearest_offer(&nearest, *words);
    for (words = infixes; *words; words++) nearest_offer(&nearest, *words);
    if (!nearest.best) return NULL;
    return arena_printf(parser->arena,
                        nearest.distance ? "did you mean `%s`?" : "keywords are lower case: write `%s`",
                        nearest.best);
}

void *parser_unexpected(struct parser *parser, const char *wanted, const char *const *words) {
    struct token token = parser->token;
    if (token.kind == TOKEN_END)
        return parser_fail(parser, token.span, "expected %s, but the file ends here", wanted);
    if (token.kind == TOKEN_UNCLOSED)
        return parser_fail(parser, token.span, "this quote is not closed on its line");
    const char *hint = habit_hint(parser);
    if (!hint) hint = spelling_hint(parser, words);
    struct text found = text_head(token.text, 40);
    return parser_fail(parser, token.span,
                       hint ? "expected %s, found `%.*s`\n%s" : "expected %s, found `%.*s`", wanted,
                       (int)found.size, found.data, hint);
}

const char *parser_name(struct parser *parser, const char *wanted) {
    if (parser->token.kind != TOKEN_WORD) return parser_unexpected(parser, wanted, NULL);
    struct text name = parser_advance(parser).text;
    return arena_copy(parser->arena, name.data, name.size);
}

const char *parser_variable(struct parser *parser, const char *wanted, struct span *span) {
    struct text name = parser->token.text;
    if (parser->token.kind != TOKEN_VARIABLE) return parser_unexpected(parser, wanted, NULL);
    *span = parser_advance(parser).span;
    return arena_copy(parser->arena, name.data + 1, name.size - 1);
}

bool parser_duration(struct parser *parser, const char *keyword, event_time *duration) {
    if (parser->token.kind != TOKEN_NUMBER)
        return parser_unexpected(parser, "a duration such as 30s or 10m",
                                 (const char *const[]){"forever", NULL});
    struct token token = parser_advance(parser);
    if (!duration_parse(text_is(token.text, "0") ? text_of("0s") : token.text, duration))
        return parser_fail(parser, token.span,
                           "`%s` takes a duration of up to 100 years\nwrite a number and its unit with no "
                           "space: 250ms, 30s, 10m, 2h, 7d or 1h30m",
                           keyword);
    return true;
}

bool parser_limit(struct parser *parser, const char *keyword, event_time *duration) {
    if (!parser_duration(parser, keyword, duration)) return false;
    return *duration ||
           parser_fail(parser, parser->previous.span,
                       "nothing can happen in a `%s` of zero\nwrite `%s 1ms` or more", keyword, keyword);
}
