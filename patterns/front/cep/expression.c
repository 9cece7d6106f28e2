/* Parses expressions. Each function has its grammar rule above it, loosest last. */
#include "base/value/number.h"
#include "patterns/front/cep/parser.h"
#include "patterns/ir/arithmetic.h"

typedef struct expr *parse_function(struct parser *parser);

static struct expr *too_deep(struct parser *parser) {
    return parser_fail(parser, parser->token.span, "this expression is nested more than %d deep",
                       EXPR_DEPTH_MAX);
}

/* Every recursion of the parser passes here, and every growth of a tree through attach(). */
static struct expr *nested(struct parser *parser, parse_function *parse) {
    if (parser->depth >= EXPR_DEPTH_MAX) return too_deep(parser);
    parser->depth++;
    struct expr *expr = parse(parser);
    parser->depth--;
    return expr;
}

/* Returns `expr` with one more operand, or NULL if either is NULL. */
static struct expr *attach(struct parser *parser, struct expr *expr, struct expr *operand) {
    if (!expr || !operand) return NULL;
    expr_add_operand(parser->arena, expr, operand);
    expr->span = span_join(expr->span, parser->previous.span);
    return expr->depth > EXPR_DEPTH_MAX ? too_deep(parser) : expr;
}

static struct expr *wrap(struct parser *parser, enum expr_kind kind, uint32_t op, struct span start,
                         struct expr *first) {
    return attach(parser, expr_new(parser->arena, (struct expr){kind, op, .span = start}), first);
}

static bool path_too_long(struct parser *parser) {
    return parser_fail(parser, parser->previous.span, "a field may be nested at most %d deep",
                       PATH_SEGMENTS_MAX);
}

static bool parse_segment_name(struct parser *parser, struct path *path) {
    if (parser->token.kind != TOKEN_WORD && parser->token.kind != TOKEN_QUOTED)
        return parser_unexpected(parser, "a field's name", NULL);
    struct token token = parser_advance(parser);
    struct text name =
        token.kind == TOKEN_QUOTED ? (struct text){token.text.data + 1, token.text.size - 2} : token.text;
    return path_add_dotted(path, parser->arena, name) || path_too_long(parser);
}

static bool parse_segment_index(struct parser *parser, struct path *path) {
    struct token opener = parser_advance(parser);
    struct value index;
    if (!number_parse(parser->token.text, &index) || index.type != VALUE_INT || index.integer > INT32_MAX)
        return parser_fail(
            parser, parser->token.span,
            "an index is a whole number, counted from 0\nwrite tags[0], or headers.`user-agent` for a name");
    parser_advance(parser);
    if (path->count == PATH_SEGMENTS_MAX) return path_too_long(parser);
    path->segments[path->count++] = (struct segment){NULL, (uint32_t)index.integer};
    return parser_close(parser, opener, "]");
}

/* path = name { "." name | "[" INDEX "]" } */
const struct field *parse_field_path(struct parser *parser) {
    struct path path = {0};
    bool ok = parse_segment_name(parser, &path);
    while (ok && (token_is(parser->token, "[") || token_is(parser->token, "."))) {
        ok = parser_accept(parser, ".") ? parse_segment_name(parser, &path)
                                        : parse_segment_index(parser, &path);
    }
    return ok ? schema_add(parser->schema, &path) : NULL;
}

static struct expr *parse_path(struct parser *parser, struct expr *expr) {
    expr->field = parse_field_path(parser);
    if (!expr->field) return NULL;
    expr->span = span_join(expr->span, parser->previous.span);
    return expr;
}

/* items = [ expression { "," expression } [ "," ] ] [ "where" expression ] CLOSER, after the opener that is
 * the current token. Only a call may have `where`, which sets its `op`. */
static struct expr *parse_items(struct parser *parser, struct expr *expr, const char *closer) {
    struct token opener = parser_advance(parser);
    while (expr && !token_is(parser->token, closer)) {
        bool filters = expr->kind == EXPR_CALL && token_is(parser->token, "where") &&
                       !token_is(parser_peek(parser), closer);
        if (filters) {
            parser_advance(parser);
            expr->op = 1;
        }
        expr = attach(parser, expr, parse_expression(parser));
        if (filters || !expr ||
            !(parser_accept(parser, ",") || (expr->kind == EXPR_CALL && token_is(parser->token, "where"))))
            break;
    }
    if (!expr || !parser_close(parser, opener, closer)) return NULL;
    expr->span = span_join(expr->span, parser->previous.span);
    return expr;
}

/* word = "true" | "false" | "null" | NAME "(" items | path */
static struct expr *parse_word(struct parser *parser) {
    struct token word = parser->token;
    if (token_is(word, "true") || token_is(word, "false") || token_is(word, "null")) {
        struct value value =
            token_is(word, "null") ? value_null() : value_of(VALUE_BOOL, token_is(word, "true"));
        return expr_new(parser->arena, (struct expr){.value = value, .span = parser_advance(parser).span});
    }
    if (word.kind == TOKEN_QUOTED || !token_is(parser_peek(parser), "(")) {
        return parse_path(parser, expr_new(parser->arena, (struct expr){EXPR_FIELD, .span = word.span}));
    }
    parser_advance(parser);
    return parse_items(parser, text_node(parser, EXPR_CALL, word.span, word.text), ")");
}

/* variable = "$" NAME [ "[" expression "]" ] [ "." path ] */
static struct expr *parse_variable(struct parser *parser) {
    struct token token = parser_advance(parser);
    struct expr *expr =
        text_node(parser, EXPR_VARIABLE, token.span, (struct text){token.text.data + 1, token.text.size - 1});
    struct token opener = parser->token;
    if (parser_accept(parser, "[")) {
        if (!attach(parser, expr, parse_expression(parser)) || !parser_close(parser, opener, "]"))
            return NULL;
        expr->span = span_join(expr->span, parser->previous.span);
    }
    return parser_accept(parser, ".") ? parse_path(parser, expr) : expr;
}

/* primary = NUMBER | DURATION | STRING | regex | variable | word | "[" items | "(" expression ")" */
static struct expr *parse_primary(struct parser *parser) {
    struct token token = parser->token;
    if (token.kind == TOKEN_NUMBER) return parse_number(parser);
    if (token.kind == TOKEN_STRING) return parse_text(parser);
    if (token.kind == TOKEN_VARIABLE) return parse_variable(parser);
    if (token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED) return parse_word(parser);
    if (token_is(token, "/")) return parse_regex(parser);
    if (token_is(token, "["))
        return parse_items(parser, expr_new(parser->arena, (struct expr){EXPR_LIST, .span = token.span}),
                           "]");
    if (!parser_accept(parser, "(")) return parser_unexpected(parser, "a field, a value or a function", NULL);
    struct expr *inner = parse_expression(parser);
    if (!inner || !parser_close(parser, token, ")")) return NULL;
    inner->span = span_join(token.span, parser->previous.span);
    return inner;
}

/* unary = "-" unary | primary */
struct expr *parse_unary(struct parser *parser) {
    if (!token_is(parser->token, "-")) return parse_primary(parser);
    struct expr *factor = expr_new(
        parser->arena, (struct expr){.value = value_of(VALUE_INT, -1), .span = parser_advance(parser).span});
    struct expr *operand = nested(parser, parse_unary);
    if (!operand || operand->kind != EXPR_CONSTANT)
        return attach(parser, wrap(parser, EXPR_ARITHMETIC, '*', factor->span, factor), operand);
    bool was_whole = operand->value.type == VALUE_BIG;
    operand->value = arithmetic('*', factor->value, operand->value);
    operand->span = span_join(factor->span, operand->span);
    if (was_whole && operand->value.type == VALUE_REAL) refuse_large_number(parser, operand->span);
    if (expr_is_null(operand))
        diagnose_refusal(parser->diagnostics, parser->source, operand->span,
                         "only a number or a duration can be negative");
    return operand;
}

static struct expr *parse_arithmetic(struct parser *parser, const char *operators,
                                     parse_function *parse_operand) {
    struct expr *left = parse_operand(parser);
    while (left && parser->token.text.size == 1 && parser->token.kind == TOKEN_SYMBOL &&
           strchr(operators, *parser->token.text.data)) {
        left = wrap(parser, EXPR_ARITHMETIC, (uint32_t)*parser_advance(parser).text.data, left->span, left);
        if (left) left = attach(parser, left, parse_operand(parser));
    }
    return left;
}

/* product = unary { ( "*" | "/" | "%" ) unary } */
static struct expr *parse_product(struct parser *parser) {
    return parse_arithmetic(parser, "*/%", parse_unary);
}

/* sum = product { ( "+" | "-" ) product } */
static struct expr *parse_sum(struct parser *parser) {
    return parse_arithmetic(parser, "+-", parse_product);
}

struct comparison {
    const char *spelling;
    enum expr_kind kind;
    uint32_t op;
};

static const struct comparison *comparison_at(const struct parser *parser) {
    static const struct comparison comparisons[] = {
        {"==", EXPR_COMPARE, ORDER_EQUAL},
        {"!=", EXPR_COMPARE, ORDER_LESS | ORDER_GREATER | ORDER_DIFFERENT},
        {"<", EXPR_COMPARE, ORDER_LESS},
        {"<=", EXPR_COMPARE, ORDER_LESS | ORDER_EQUAL},
        {">", EXPR_COMPARE, ORDER_GREATER},
        {">=", EXPR_COMPARE, ORDER_GREATER | ORDER_EQUAL},
        {"in", EXPR_IN, 0},
        {"not", EXPR_IN, 1},
        {"contains", EXPR_CONTAINS, 0},
        {"startswith", EXPR_STARTS_WITH, 0},
        {"endswith", EXPR_ENDS_WITH, 0},
        {"matches", EXPR_MATCHES, 0},
    };
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        if (token_is(parser->token, comparisons[i].spelling)) return &comparisons[i];
    }
    return NULL;
}

static struct expr *parse_membership(struct parser *parser, struct expr *expr) {
    if (expr->op && !parser_accept(parser, "in"))
        return parser_fail(
            parser, parser->previous.span,
            "after a value, `not` goes only with `in`\nput it in front: not (path contains \"x\")");
    if (token_is(parser->token, "[")) return parse_items(parser, expr, "]");
    expr->kind = EXPR_MEMBER;
    return attach(parser, expr, parse_sum(parser));
}

/* Every comparison with null is false, but for `== null` and `!= null` as written. */
static struct expr *rewrite_null_test(struct parser *parser, struct expr *expr) {
    bool equality = expr->kind == EXPR_COMPARE && op_is_equality(expr->op);
    if (!equality || !(expr_is_null(expr->operands[0]) || expr_is_null(expr->operands[1]))) return expr;
    struct expr *test =
        wrap(parser, EXPR_IS_NULL, 0, expr->span, expr->operands[expr_is_null(expr->operands[0])]);
    return expr->op == ORDER_EQUAL ? test : wrap(parser, EXPR_NOT, 0, expr->span, test);
}

/* comparison = sum [ OPERATOR sum | [ "not" ] "in" ( "[" items | sum ) ] */
static struct expr *parse_comparison(struct parser *parser) {
    struct expr *expr = parse_sum(parser);
    const struct comparison *comparison = expr ? comparison_at(parser) : NULL;
    if (!comparison) return expr;
    parser_advance(parser);
    expr = wrap(parser, comparison->kind, comparison->op, expr->span, expr);
    if (expr)
        expr = comparison->kind == EXPR_IN ? parse_membership(parser, expr)
                                           : attach(parser, expr, parse_sum(parser));
    if (!expr) return NULL;
    if (!comparison_at(parser)) return rewrite_null_test(parser, expr);
    return parser_fail(parser, parser->token.span,
                       "comparisons do not chain\njoin them with `and`: 1 < x and x < 5");
}

/* negation = "not" negation | comparison */
static struct expr *parse_negation(struct parser *parser) {
    struct span start = parser->token.span;
    if (!parser_accept(parser, "not")) return parse_comparison(parser);
    return wrap(parser, EXPR_NOT, 0, start, nested(parser, parse_negation));
}

static struct expr *parse_junction(struct parser *parser, const char *word, enum expr_kind kind,
                                   parse_function *parse_operand) {
    struct expr *expr = parse_operand(parser);
    if (!expr || !token_is(parser->token, word)) return expr;
    expr = wrap(parser, kind, 0, expr->span, expr);
    while (expr && parser_accept(parser, word)) expr = attach(parser, expr, parse_operand(parser));
    return expr;
}

/* conjunction = negation { "and" negation } */
static struct expr *parse_conjunction(struct parser *parser) {
    return parse_junction(parser, "and", EXPR_AND, parse_negation);
}

/* expression = conjunction { "or" conjunction } */
static struct expr *parse_disjunction(struct parser *parser) {
    return parse_junction(parser, "or", EXPR_OR, parse_conjunction);
}

struct expr *parse_expression(struct parser *parser) {
    return nested(parser, parse_disjunction);
}
