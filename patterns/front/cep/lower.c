/* Writes out the shorthands of .cep, whose meaning depends on the rest of the rule. The parser leaves every
 * `$name` a variable, every NAME(...) a call, every path a field and every `+` a sum. */
#include "patterns/front/cep/cep.h"

struct lowering {
    struct rule_ir *rule;
    struct diagnostics *diagnostics;
    enum clause clause;
    bool has_element; /* Inside the condition of any() or all(). */
};

static void lower(struct lowering at, struct expr *expr);

static const struct element *step_named(const struct rule_ir *rule, struct text name) {
    for (size_t i = 0; i < rule->step_count; i++) {
        if (text_is(name, rule->steps[i]->name)) return rule->steps[i];
    }
    return NULL;
}

/* NULL after reporting that there is no such step. */
static const struct element *find_step(struct lowering at, struct text name, struct span span) {
    const struct element *step = step_named(at.rule, name);
    if (step) return step;
    struct nearest nearest = {.word = name};
    const char *names = "";
    for (size_t i = 0; i < at.rule->step_count; i++) {
        nearest_offer(&nearest, at.rule->steps[i]->name);
        if (i < 10)
            names = arena_printf(at.rule->arena, "%s%s%s", names, i ? ", " : "", at.rule->steps[i]->name);
    }
    diagnose_error(at.diagnostics, at.rule->source, span, "this rule has no step `%.*s`\n%s", (int)name.size,
                   name.data,
                   nearest.best ? arena_printf(at.rule->arena, "did you mean `%s`?", nearest.best)
                                : arena_printf(at.rule->arena, "its steps are %s", names));
    return NULL;
}

static void replace(struct lowering at, struct expr *expr, struct expr model) {
    model.span = expr->span;
    *expr = *expr_new(at.rule->arena, model);
}

/* `of` is the `$step` or `$step.field`, which may be `expr` itself. */
static void lower_step_aggregate(struct lowering at, struct expr *expr, const struct expr *of,
                                 enum aggregate_kind kind) {
    const struct element *step = find_step(at, value_text(of->value), of->span);
    const char *name = of->value.text;
    if (step && kind == AGGREGATE_TIME && of->field)
        diagnose_error(
            at.diagnostics, at.rule->source, of->span,
            "time() takes a step, not its field\nwrite time($%s), or parse_time() for a time in a field",
            name);
    if (step && !of->field && kind != AGGREGATE_COUNT && kind != AGGREGATE_TIME)
        diagnose_error(
            at.diagnostics, at.rule->source, of->span,
            "`$%s` is a step, and has no value of its own\nwrite $%s.FIELD, count($%s) or time($%s)", name,
            name, name, name);
    replace(at, expr,
            (struct expr){EXPR_AGGREGATE, kind, .value = of->value, .field = of->field,
                          .step = step ? step->step : 0});
}

static void lower_operands(struct lowering at, struct expr *expr) {
    for (uint32_t i = 0; i < expr->count; i++) {
        lower(at, expr->operands[i]);
        at.has_element |= expr_is_call(expr, "any") || expr_is_call(expr, "all");
    }
}

/* The call's `op` is 1 if its last operand came after `where`. */
static void lower_window_aggregate(struct lowering at, struct expr *call, enum aggregate_kind kind) {
    const char *name = call->value.text;
    uint32_t value_count = call->count - call->op;
    lower_operands(at, call);
    if (at.rule->window && (value_count > 1 || (!value_count && kind != AGGREGATE_COUNT)))
        diagnose_error(at.diagnostics, at.rule->source, call->span,
                       "wrong arguments for %s()\nwrite %s(FIELD) or %s(FIELD where CONDITION)", name, name,
                       name);
    *call = *expr_new_window(at.rule->arena, kind, value_count ? call->operands[0] : NULL,
                             call->op ? call->operands[call->count - 1] : NULL, call->span);
}

/* Where there is no match, prev() reads the key's previous event. */
static void lower_previous(struct lowering at, struct expr *call) {
    bool is_of_key = at.clause == CLAUSE_WHEN || at.clause == CLAUSE_RESOLVE_WHEN ||
                     (at.clause >= CLAUSE_ACTION && !at.rule->pattern);
    if (call->count == 1 && call->operands[0]->kind == EXPR_FIELD) {
        replace(at, call, (struct expr){EXPR_PREVIOUS, is_of_key, .field = call->operands[0]->field});
    } else {
        diagnose_error(at.diagnostics, at.rule->source, call->span,
                       "prev() takes one field\nwrite prev(amount)");
        replace(at, call, (struct expr){.kind = EXPR_LIST}); /* It leads to no further message. */
    }
}

static void lower_call(struct lowering at, struct expr *call) {
    enum aggregate_kind kind = 0;
    while (kind <= AGGREGATE_TIME && !expr_is_call(call, aggregate_name(kind))) kind++;
    bool is_of_step = call->count == 1 && !call->op && call->operands[0]->kind == EXPR_VARIABLE &&
                      !call->operands[0]->count;
    if (kind <= AGGREGATE_TIME && is_of_step) {
        lower_step_aggregate(at, call, call->operands[0], kind);
    } else if (kind < AGGREGATE_TIME) {
        lower_window_aggregate(at, call, kind);
    } else {
        (expr_is_call(call, "prev") ? lower_previous : lower_operands)(at, call);
    }
}

/* In an alert or an action, a field that has the name of a part of the key means coalesce(FIELD, PART). */
static void lower_field(struct lowering at, struct expr *expr) {
    const struct field *field = expr->field;
    if (at.has_element && strcmp(field->segments->name, "it") == 0) expr->kind = EXPR_ELEMENT;
    for (size_t i = 0; i < at.rule->key_count && at.clause >= CLAUSE_ACTION && expr->kind == EXPR_FIELD;
         i++) {
        struct named_expr key = at.rule->keys[i];
        if (strcmp(key.name, field->spelling) != 0 ||
            (key.expr->kind == EXPR_FIELD && key.expr->field == field))
            continue;
        struct expr *own = expr_new(at.rule->arena, *expr);
        replace(at, expr,
                (struct expr){EXPR_CALL, .value = value_of_text(VALUE_STRING, text_of("coalesce"))});
        expr_add_operand(at.rule->arena, expr, own);
        expr_add_operand(at.rule->arena, expr, key.expr);
    }
}

/* In a checkpoint, what looks like a hole may have been meant as plain text. */
static void lower_template(struct lowering at, struct expr *expr) {
    struct diagnostics ignored = {0};
    if (expr->value.type == VALUE_STRING) at.diagnostics = &ignored;
    lower_operands(at, expr);
    if (ignored.errors) replace(at, expr, (struct expr){.value = expr->value});
    diagnostics_fini(&ignored);
}

static bool is_text(const struct expr *expr) {
    return expr->kind == EXPR_JOIN || expr->kind == EXPR_TEMPLATE ||
           (expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_STRING);
}

/* Within its rule, a step hides a param of its name. A `+` beside a text joins. */
static void lower(struct lowering at, struct expr *expr) {
    if (expr->kind == EXPR_VARIABLE && !expr->count && step_named(at.rule, value_text(expr->value)))
        lower_step_aggregate(at, expr, expr, AGGREGATE_LAST);
    switch (expr->kind) {
    case EXPR_FIELD: lower_field(at, expr); break;
    case EXPR_CALL: lower_call(at, expr); break;
    case EXPR_TEMPLATE: lower_template(at, expr); break;
    default: lower_operands(at, expr);
    }
    if (expr->kind == EXPR_ARITHMETIC && expr->op == '+' &&
        (is_text(expr->operands[0]) || is_text(expr->operands[1])))
        expr->kind = EXPR_JOIN;
}

static void lower_clause(void *context, struct expr *expr, enum clause clause) {
    struct lowering *at = context;
    at->clause = clause;
    lower(*at, expr);
}

static bool reads_first_step(const struct expr *expr) {
    return expr->kind == EXPR_PREVIOUS || (expr->kind == EXPR_AGGREGATE && expr->step == 0);
}

static bool is_single_step(const struct element *element) {
    return element && element->kind == ELEMENT_STEP && element->rounds_min == 1 && element->rounds_max == 1 &&
           !element_is_negation(element);
}

/* Whether the pattern compares one event with another, as "the value has changed" does. */
static bool compares_two_events(const struct element *first) {
    return is_single_step(first) && is_single_step(first->next) && !first->next->next &&
           expr_find(first->next->where, reads_first_step);
}

void cep_lower(struct rule_ir *rule, struct diagnostics *diagnostics) {
    struct lowering at = {.rule = rule, .diagnostics = diagnostics};
    for (size_t i = 0; i < rule->step_count; i++) {
        const struct element *step = rule->steps[i];
        if (element_is_negation(step) && step->quantifier_span.size)
            diagnose_error(
                diagnostics, rule->source, step->quantifier_span,
                "a negation cannot have a quantifier\nremove it: one such event is enough to end the match");
        if (step_named(rule, text_of(step->name)) != step)
            diagnose_error(diagnostics, rule->source, step->span,
                           "two steps are named `%s`\nrename one, or repeat the step with %s{2}", step->name,
                           step->name);
    }
    if (rule->pattern && rule->skip >= SKIP_TO_FIRST)
        rule->skip_step =
            find_step(at, source_slice(rule->source, rule->skip_step_span), rule->skip_step_span);
    rule_ir_visit(rule, lower_clause, &at);
    rule->links_matches &= rule->pattern && compares_two_events(rule->pattern->first_child);
}
