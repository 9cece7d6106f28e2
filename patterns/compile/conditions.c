/* Splits each condition into a gate, which the router tests once for each event, and the rest, which the
 * matcher tests for each partial match. */
#include "patterns/compile/compiler.h"
#include "patterns/eval/aggregate.h"

/* A condition on the current event alone that is met whenever `expr` gives `outcome`, or NULL. */
static struct expr *implied(struct arena *arena, struct expr *expr, bool outcome) {
    if (!expr->reads_match) {
        if (outcome) return expr;
        struct expr *negated = expr_new(arena, (struct expr){EXPR_NOT, .span = expr->span});
        expr_add_operand(arena, negated, expr);
        return negated;
    }
    if (expr->kind == EXPR_NOT) return implied(arena, expr->operands[0], !outcome);
    if (expr->kind != EXPR_AND && expr->kind != EXPR_OR) return NULL;
    bool needs_all = (expr->kind == EXPR_AND) == outcome;
    struct expr *joined = expr_new(arena, (struct expr){needs_all ? EXPR_AND : EXPR_OR, .span = expr->span});
    for (uint32_t i = 0; i < expr->count; i++) {
        struct expr *part = implied(arena, expr->operands[i], outcome);
        if (part) expr_add_operand(arena, joined, part);
        if (!part && !needs_all) return NULL;
    }
    return joined->count ? joined : NULL;
}

/* What remains to be tested once the implied condition is known to be met. */
static struct expr *remainder_of(struct arena *arena, struct expr *expr) {
    if (!expr->reads_match) return NULL;
    if (expr->kind != EXPR_AND) return expr;
    struct expr *rest = expr_new(arena, (struct expr){EXPR_AND, .span = expr->span});
    for (uint32_t i = 0; i < expr->count; i++) {
        struct expr *part = remainder_of(arena, expr->operands[i]);
        if (part) expr_add_operand(arena, rest, part);
    }
    return rest->count == 1 ? rest->operands[0] : rest;
}

static void keep_field(void *context, const struct expr *expr) {
    struct rule *rule = context;
    if (expr->kind != EXPR_VARIABLE && expr->kind != EXPR_ELEMENT)
        field_list_add(rule, &rule->kept, expr->field);
}

/* One past the limit is computed afresh each time. */
static void keep_running(struct rule *rule, struct expr *aggregate) {
    expr_take_fingerprints(aggregate);
    size_t index = 0;
    while (index < rule->running_count && memcmp(&rule->running[index]->fingerprint, &aggregate->fingerprint,
                                                 sizeof aggregate->fingerprint) != 0)
        index++;
    if (index == RUNNING_MAX) return;
    aggregate->first_register = (int32_t)index;
    if (index < rule->running_count) return;
    rule->running = arena_extend(rule->arena, rule->running, rule->running_count, sizeof(struct expr *));
    rule->running[rule->running_count++] = aggregate;
}

static bool is_zero(const struct expr *expr) {
    return expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_INT && !expr->value.integer;
}

static void note_recalled(struct rule *rule, const struct expr *expr, bool is_compared_with_zero) {
    if (expr->kind == EXPR_AGGREGATE && expr->op != AGGREGATE_LAST && expr->op != AGGREGATE_TIME)
        rule->steps[expr->step].is_recalled |=
            expr->op != AGGREGATE_COUNT || expr->field || !is_compared_with_zero;
    for (uint32_t i = 0; i < expr->count; i++)
        note_recalled(rule, expr->operands[i], expr->kind == EXPR_COMPARE && is_zero(expr->operands[!i]));
}

static void assign_registers(struct rule *rule, struct expr *expr) {
    if (expr->kind == EXPR_WINDOW) keep_running(rule, expr);
    for (uint32_t i = 0; i < expr->count; i++) assign_registers(rule, expr->operands[i]);
    if (expr->kind != EXPR_AGGREGATE) return;
    rule->walks_trails |= !aggregate_width(expr->op);
    if (!aggregate_width(expr->op)) return;
    struct step *step = &rule->steps[expr->step];
    for (size_t i = 0; i < step->aggregate_count; i++) {
        if (step->aggregates[i]->op != expr->op || step->aggregates[i]->field != expr->field) continue;
        expr->first_register = step->aggregates[i]->first_register;
        return;
    }
    expr->first_register = (int32_t)rule->register_count;
    rule->register_count += aggregate_width(expr->op);
    step->aggregates =
        arena_extend(rule->arena, step->aggregates, step->aggregate_count, sizeof(struct expr *));
    step->aggregates[step->aggregate_count++] = expr;
}

/* A rule that has used up its gates leaves whole conditions to the matcher. */
static struct condition split(struct rule *rule, struct expr *expr) {
    if (!expr) return (struct condition){0};
    struct expr *gate = rule->gate_count < GATES_MAX ? implied(rule->arena, expr, true) : NULL;
    struct expr *rest = gate ? remainder_of(rule->arena, expr) : expr;
    if (rest) {
        expr_visit(rest, keep_field, rule);
        assign_registers(rule, rest);
        note_recalled(rule, rest, false);
    }
    if (!gate) return (struct condition){GATE_OPEN, rest};
    expr_take_fingerprints(gate);
    rule->gates[rule->gate_count] = gate;
    return (struct condition){UINT64_C(1) << rule->gate_count++, rest};
}

/* `untils` holds those of the groups around the element, and has room for the deepest nesting. */
static void compile_element(struct rule *rule, const struct element *element, struct condition *untils,
                            size_t until_count) {
    if (element->kind != ELEMENT_STEP) {
        if (element->until) untils[until_count++] = split(rule, element->until);
        for (const struct element *child = element->first_child; child; child = child->next)
            compile_element(rule, child, untils, until_count);
        return;
    }
    struct step *step = &rule->steps[element->step];
    step->name = element->name;
    step->where = element->where ? split(rule, element->where) : (struct condition){GATE_OPEN, NULL};
    step->lookup = step_lookup_of(step->where.rest, rule->arena);
    step->until = split(rule, element->until);
    step->group_untils = arena_copy(rule->arena, untils, until_count * sizeof *untils);
    step->group_until_count = until_count;
    step->only_next = element->link == LINK_NEXT_NOT;
}

static void split_filter(struct rule *rule, struct expr *filter) {
    if (!filter) return;
    rule->filter_gate = implied(rule->arena, filter, true);
    rule->filter_rest = rule->filter_gate ? remainder_of(rule->arena, filter) : filter;
    expr_take_fingerprints(rule->filter_gate);
    expr_visit(rule->filter_rest, keep_field, rule);
}

static void compile_clause(void *context, struct expr *expr, enum clause clause) {
    struct rule *rule = context;
    if (clause == CLAUSE_KEY) expr_take_fingerprints(expr);
    if (clause >= CLAUSE_WHEN) expr_visit(expr, keep_field, rule);
    if (clause == CLAUSE_WHEN || clause == CLAUSE_RESOLVE_WHEN) assign_registers(rule, expr);
}

void compile_conditions(struct rule *rule) {
    const struct rule_ir *ir = rule->ir;
    struct condition untils[GROUP_DEPTH_MAX];
    rule->steps = arena_alloc(rule->arena, (ir->step_count + 1) * sizeof *rule->steps);
    rule->steps->name = "window"; /* What an alert calls its events, unless there is a pattern. */
    rule_ir_visit(ir, compile_clause, rule);
    rule->tests_window = rule->running_count; /* The pattern's aggregates are not among them yet. */
    rule->unless = split(rule, ir->unless);
    if (ir->pattern) compile_element(rule, ir->pattern, untils, 0);
    split_filter(rule, ir->filter);
}
