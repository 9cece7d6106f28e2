/* Parses literals: numbers, durations, strings, regexes and alert texts. */
#include <glib.h>

#include "base/regex/regex.h"
#include "base/value/number.h"
#include "patterns/front/cep/parser.h"

struct expr *text_node(struct parser *parser, enum expr_kind kind, struct span span, struct text text) {
    text.data = arena_copy(parser->arena, text.data, text.size);
    return expr_new(parser->arena,
                    (struct expr){kind, .value = value_of_text(VALUE_STRING, text), .span = span});
}

void refuse_large_number(struct parser *parser, struct span span) {
    struct text digits = text_head(source_slice(parser->source, span), 60);
    diagnose_refusal(parser->diagnostics, parser->source, span,
                     "this number does not fit 64 bits, and one so long in an event reads as text\nput it in "
                     "quotes: \"%.*s\"",
                     (int)digits.size, digits.data);
}

struct expr *parse_number(struct parser *parser) {
    struct token token = parser_advance(parser);
    struct value value = {.type = VALUE_DURATION};
    if (number_parse(token.text, &value) || duration_parse(token.text, &value.integer)) {
        if (value.type == VALUE_REAL && strspn(token.text.data, "0123456789") == token.text.size)
            refuse_large_number(parser, token.span);
        return expr_new(parser->arena, (struct expr){.value = value, .span = token.span});
    }
    return parser_fail(
        parser, token.span,
        "this is neither a number nor a duration\ndurations look like 250ms, 30s, 10m, 2h or 7d; "
        "text goes in \"quotes\", and a field that starts with a digit in `backticks`");
}

/* The four digits of the \uXXXX at `at`, or -1. */
static int32_t code_unit(struct text source, size_t at) {
    if (source.size - at < 6 || source.data[at] != '\\' || source.data[at + 1] != 'u') return -1;
    int32_t unit = 0;
    for (size_t i = at + 2; i < at + 6; i++) {
        if (!g_ascii_isxdigit(source.data[i])) return -1;
        unit = unit * 16 + g_ascii_xdigit_value(source.data[i]);
    }
    return unit;
}

static bool read_unicode_escape(struct text source, size_t *at, struct buffer *out) {
    int32_t code = code_unit(source, *at), low = code >> 10 == 0x36 ? code_unit(source, *at + 6) : -1;
    if (low >> 10 == 0x37) code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
    if (code < 0 || !g_unichar_validate((gunichar)code)) return false;
    out->size += (size_t)g_unichar_to_utf8((gunichar)code, buffer_room(out, 6));
    *at += code > 0xFFFF ? 12 : 6;
    return true;
}

/* Copies one byte, or what one escape stands for, and moves past it. */
static bool read_character(struct parser *parser, size_t *at, struct buffer *out) {
    static const char written[] = "\"\\/{}nrt", meant[] = "\"\\/{}\n\r\t";
    struct text source = parser->source->text;
    if (source.data[*at] != '\\') {
        buffer_add_char(out, source.data[(*at)++]);
        return true;
    }
    const char *known = *at + 1 < source.size ? strchr(written, source.data[*at + 1]) : NULL;
    if (known) {
        buffer_add_char(out, meant[known - written]);
        *at += 2;
        return true;
    }
    return read_unicode_escape(source, at, out) ||
           parser_fail(parser, (struct span){(uint32_t)*at, 1},
                       "unknown escape\nwrite a backslash as \\\\, or the whole text in 'single quotes'; the "
                       "others are \\\" \\n \\r \\t and \\uXXXX");
}

/* Whether the \n, \r or \t at `at` seems to start the name of a folder or a file: it is followed by letters,
 * and comes first, after a drive, before an extension, or in a text with other backslashes and no space. */
static bool seems_path(struct text text, size_t at) {
    size_t end = at + 2;
    while (end < text.size &&
           (g_ascii_isalnum(text.data[end]) || text.data[end] == '_' || text.data[end] == '-'))
        end++;
    if (!strchr("nrt", text.data[at + 1]) || end == at + 2 || !g_ascii_islower(text.data[at + 2]))
        return false;
    bool has_drive = at >= 2 && text.data[at - 1] == ':' && g_ascii_isalpha(text.data[at - 2]) &&
                     (at == 2 || !g_ascii_isalnum(text.data[at - 3]));
    bool has_extension = end + 1 < text.size && text.data[end] == '.' && g_ascii_isalnum(text.data[end + 1]);
    return has_drive || has_extension || (!at && !memchr(text.data, ' ', text.size)) ||
           memmem(text.data, text.size, "\\\\", 2);
}

/* `text` is what stands between the quotes. Only its first backslashes are looked at. */
static void warn_of_path(struct parser *parser, struct text text) {
    enum { LOOKED_AT_BYTES_MAX = 1024 };
    text = text_head(text, LOOKED_AT_BYTES_MAX);
    for (size_t at = 0; at + 1 < text.size; at += 1 + (text.data[at] == '\\')) {
        if (text.data[at] != '\\' || !seems_path(text, at)) continue;
        diagnose_warning(parser->diagnostics, parser->source,
                         (struct span){(uint32_t)(text.data + at - parser->source->text.data), 2},
                         "this backslash looks like part of a path, but \\%c stands for a %s\nwrite the text "
                         "in 'single quotes', which have no "
                         "escapes; if the escape is meant, write \\u%04x",
                         text.data[at + 1], text.data[at + 1] == 't' ? "tab" : "line break",
                         text.data[at + 1] == 't'   ? '\t'
                         : text.data[at + 1] == 'n' ? '\n'
                                                    : '\r');
        return;
    }
}

struct expr *parse_string(struct parser *parser) {
    struct token token = parser_advance(parser);
    size_t quote_size = *token.text.data == '\\' ? 2 : 1;
    struct text inner = {token.text.data + quote_size, token.text.size - 2 * quote_size};
    if (*token.text.data == '\'') return text_node(parser, EXPR_CONSTANT, token.span, inner);
    struct buffer text = {0};
    bool ok = true;
    for (size_t at = token.span.offset + quote_size; ok && at < token_end(token) - quote_size;)
        ok = read_character(parser, &at, &text);
    if (ok) warn_of_path(parser, inner);
    struct expr *expr = ok ? text_node(parser, EXPR_CONSTANT, token.span, buffer_text(&text)) : NULL;
    buffer_fini(&text);
    return expr;
}

/* Ends a token that the lexer could not know the end of. */
static struct span finish_token(struct parser *parser, size_t end) {
    parser->token.span.size = (uint32_t)(end - parser->token.span.offset);
    return parser_advance(parser).span;
}

/* regex = "/" PATTERN "/" { "i" | "m" | "s" | "x" }. PCRE2 itself reads `\/` as a slash. */
struct expr *parse_regex(struct parser *parser) {
    struct text source = parser->source->text;
    size_t start = parser->token.span.offset + 1, at = start;
    for (; !ends_line(source, at) && source.data[at] != '/'; at++)
        at += source.data[at] == '\\' && !ends_line(source, at + 1);
    if (ends_line(source, at))
        return parser_fail(parser, parser->token.span,
                           "this regex is not closed on its line\nend it with `/`");
    struct text pattern = {source.data + start, at - start}, flags = {source.data + at + 1, 0};
    for (at++; at < source.size && g_ascii_isalpha(source.data[at]); at++, flags.size++) {
        if (strchr("imsx", source.data[at])) continue;
        return parser_fail(
            parser, (struct span){(uint32_t)at, 1},
            "unknown regex flag\nthe flags are i, m, s and x; a slash inside a regex is written \\/");
    }
    struct error err;
    size_t offset = 0;
    const struct regex *regex = regex_compile(parser->arena, pattern, flags, &offset, &err);
    if (!regex)
        return parser_fail(parser, (struct span){(uint32_t)(start + text_head(pattern, offset).size), 1},
                           "bad regex: %s", err.message);
    struct span span = finish_token(parser, at);
    struct expr *expr = text_node(parser, EXPR_REGEX, span, source_slice(parser->source, span));
    expr->regex = regex;
    return expr;
}

static void add_literal(struct parser *parser, struct expr *template, struct buffer *literal) {
    if (literal->size)
        expr_add_operand(parser->arena, template,
                         text_node(parser, EXPR_CONSTANT, parser->token.span, buffer_text(literal)));
    literal->size = 0;
}

/* Reads the expression after the `{` at `at`, and moves past its `}`. */
static bool read_hole(struct parser *parser, struct expr *template, size_t *at) {
    struct parser inner = *parser;
    inner.texts_have_holes = false;
    parser_seek(&inner, *at + 1);
    struct expr *expr = parse_expression(&inner);
    if (!expr) return false;
    if (!token_is(inner.token, "}"))
        return parser_fail(
            parser, (struct span){(uint32_t)*at, 1},
            "this `{` is not closed after one expression\nwrite {EXPRESSION}, or {{ for a brace");
    expr_add_operand(parser->arena, template, expr);
    *at = token_end(inner.token);
    return true;
}

/* template = '"' { CHARACTER | "{{" | "}}" | "{" expression "}" } '"' */
struct expr *parse_template(struct parser *parser) {
    struct text source = parser->source->text;
    if (parser->token.kind == TOKEN_STRING && *parser->token.text.data == '\'')
        return parser_fail(parser, parser->token.span,
                           "a text with holes goes in double quotes\nwrite alert \"like {this}\"");
    if (parser->token.kind == TOKEN_END || *parser->token.text.data != '"')
        return parser_unexpected(parser, "the alert's text in double quotes", NULL);
    struct expr *template = expr_new(parser->arena, (struct expr){.kind = EXPR_TEMPLATE});
    struct buffer literal = {0};
    size_t at = parser->token.span.offset + 1;
    bool ok = true;
    while (ok && !ends_line(source, at) && source.data[at] != '"') {
        char c = source.data[at];
        bool doubled = (c == '{' || c == '}') && at + 1 < source.size && source.data[at + 1] == c;
        if (c == '{' && !doubled) {
            add_literal(parser, template, &literal);
            ok = read_hole(parser, template, &at);
        } else {
            at += doubled;
            ok = read_character(parser, &at, &literal);
        }
    }
    add_literal(parser, template, &literal);
    buffer_fini(&literal);
    if (ok && ends_line(source, at))
        ok = parser_fail(parser, (struct span){parser->token.span.offset, 1},
                         "this quote is not closed on its line");
    if (ok) template->span = finish_token(parser, at + 1);
    return ok ? template : NULL;
}

/* Gives NULL, with the parser where it was and nothing reported, if the text does not read that way. */
static struct expr *try_to_parse(struct parser *parser, struct expr *(*parse)(struct parser *parser)) {
    struct diagnostics ignored = {0};
    struct parser trial = *parser;
    trial.diagnostics = &ignored;
    struct expr *expr = parse(&trial);
    diagnostics_fini(&ignored);
    trial.diagnostics = parser->diagnostics;
    if (expr) *parser = trial;
    return expr;
}

/* A checkpoint may have a text whose braces are no holes. It stays as it is written. */
struct expr *parse_text(struct parser *parser) {
    struct text written = parser->token.text;
    if (!parser->texts_have_holes || *written.data != '"' ||
        !(memchr(written.data, '{', written.size) || memmem(written.data, written.size, "}}", 2)))
        return parse_string(parser);
    if (!parser->diagnostics->is_restoring) return parse_template(parser);
    const struct expr *plain = try_to_parse(&(struct parser[]){*parser}[0], parse_string);
    struct expr *expr = try_to_parse(parser, parse_template);
    if (expr && plain) expr->value = plain->value;
    return expr ? expr : parse_string(parser);
}
