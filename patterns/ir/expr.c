#include "patterns/ir/expr.h"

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

bool expr_is_same(const struct expr *a, const struct expr *b) {
    if (!a || !b) return a == b;
    bool is_same = a->kind == b->kind && a->op == b->op && a->count == b->count && a->field == b->field &&
                   a->value.type == b->value.type &&
                   (a->value.type == VALUE_NULL || value_equal(a->value, b->value));
    for (uint32_t i = 0; is_same && i < a->count; i++) is_same = expr_is_same(a->operands[i], b->operands[i]);
    return is_same;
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
