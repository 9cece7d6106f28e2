#include "patterns/ir/expr.h"

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "base/value/number.h"

struct expr *expr_new(struct arena *arena, struct expr model) {
    model.first_register = NO_REGISTER;
    model.depth = 1;
    return memcpy(arena_alloc(arena, sizeof model), &model, sizeof model);
}

struct expr *expr_new_window(struct arena *arena, enum aggregate_kind kind, struct expr *value,
                             struct expr *condition, struct span span) {
    struct value name = value_of_text(VALUE_STRING, text_of(aggregate_name(kind)));
    struct expr *window = expr_new(arena, (struct expr){EXPR_WINDOW, kind, .value = name, .span = span}),
                *always = expr_new(arena, (struct expr){.value = value_of(VALUE_BOOL, true), .span = span});
    expr_add_operand(arena, window, value ? value : always);
    expr_add_operand(arena, window, condition ? condition : always);
    return window;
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

const struct expr *expr_find(const struct expr *expr, bool (*test)(const struct expr *expr)) {
    const struct expr *found = NULL;
    for (uint32_t i = expr ? expr->count : 0; !found && i--;) found = expr_find(expr->operands[i], test);
    return found || !expr || !test(expr) ? found : expr;
}

bool expr_is_call(const struct expr *expr, const char *function) {
    return expr->kind == EXPR_CALL && text_is(value_text(expr->value), function);
}

const char *aggregate_name(enum aggregate_kind kind) {
    static const char *const names[] = {"count", "first", "last",     "sum",    "avg",
                                        "min",   "max",   "distinct", "values", "time"};
    return names[kind];
}
