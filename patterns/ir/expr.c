#include "patterns/ir/expr.h"

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "base/value/number.h"

struct expr *expr_new(struct arena *arena, enum expr_kind kind, struct span span) {
    struct expr *expr = arena_alloc(arena, sizeof *expr);
    *expr = (struct expr){.kind = kind, .first_register = NO_REGISTER, .span = span, .depth = 1};
    return expr;
}

void expr_add_operand(struct arena *arena, struct expr *expr, struct expr *operand) {
    expr->operands = arena_extend(arena, expr->operands, expr->count, sizeof(struct expr *));
    expr->operands[expr->count++] = operand;
    if (operand->depth >= expr->depth) expr->depth = operand->depth + 1;
    expr->reads_match |= operand->reads_match;
}

/* A version knows a constant of many digits by its double, and a fingerprint by all of them. */
static void describe(struct buffer *out, const struct expr *expr, bool is_exact) {
    static const char *const names[] = {
        [EXPR_CONSTANT] = "constant",
        [EXPR_FIELD] = "field",
        [EXPR_STEP] = "step",
        [EXPR_WINDOW] = "window",
        [EXPR_ELEMENT] = "element",
        [EXPR_VARIABLE] = "variable",
        [EXPR_MEMBER] = "member",
        [EXPR_AGGREGATE] = "aggregate",
        [EXPR_PREVIOUS] = "prev",
        [EXPR_REGEX] = "regex",
        [EXPR_CALL] = "call",
        [EXPR_OR] = "or",
        [EXPR_AND] = "and",
        [EXPR_NOT] = "not",
        [EXPR_COMPARE] = "compare",
        [EXPR_IS_NULL] = "null",
        [EXPR_IN] = "in",
        [EXPR_CONTAINS] = "contains",
        [EXPR_STARTS_WITH] = "startswith",
        [EXPR_ENDS_WITH] = "endswith",
        [EXPR_MATCHES] = "matches",
        [EXPR_ARITHMETIC] = "arithmetic",
        [EXPR_JOIN] = "arithmetic",
        [EXPR_TEMPLATE] = "template",
        [EXPR_LIST] = "list",
    };
    if (!expr) {
        buffer_add_string(out, "()");
        return;
    }
    buffer_printf(out, "(%s %u %s", names[expr->kind], expr->op,
                  expr->value.type == VALUE_DURATION ? "~" : "");
    bool is_rounded = expr->value.type == VALUE_DECIMAL && !is_exact;
    value_write_json(out, is_rounded ? number_of_real(number_real(expr->value)) : expr->value);
    if (expr->field) escape_json(out, text_of(expr->field->spelling));
    for (uint32_t i = 0; i < expr->count; i++) describe(out, expr->operands[i], is_exact);
    buffer_add_char(out, ')');
}

void expr_describe(struct buffer *out, const struct expr *expr) {
    describe(out, expr, false);
}

bool expr_is_same(const struct expr *a, const struct expr *b) {
    if (!a || !b) return a == b;
    bool is_same = a->kind == b->kind && a->op == b->op && a->count == b->count && a->field == b->field &&
                   a->value.type == b->value.type &&
                   (a->value.type == VALUE_NULL || value_equal(a->value, b->value));
    for (uint32_t i = 0; is_same && i < a->count; i++) is_same = expr_is_same(a->operands[i], b->operands[i]);
    return is_same;
}

void expr_take_fingerprints(struct expr *expr) {
    if (!expr) return;
    struct buffer description = {0};
    describe(&description, expr, true);
    XXH128_hash_t digest = XXH3_128bits(description.data, description.size);
    expr->fingerprint = (struct fingerprint){{digest.low64, digest.high64}};
    buffer_fini(&description);
    for (uint32_t i = 0; i < expr->count && expr->kind == EXPR_AND; i++)
        expr_take_fingerprints(expr->operands[i]);
}

void expr_visit(const struct expr *expr, void (*visit)(void *context, const struct expr *expr),
                void *context) {
    if (!expr) return;
    visit(context, expr);
    for (uint32_t i = 0; i < expr->count; i++) expr_visit(expr->operands[i], visit, context);
}
