#include "patterns/ir/rule_ir.h"

struct rule_ir *rule_ir_new(const struct source *source) {
    struct rule_ir rule = {.arena = arena_new(), .within = TIME_MAX, .source = source};
    return arena_copy(rule.arena, &rule, sizeof rule);
}

struct element *rule_ir_add_element(struct rule_ir *rule, struct element *parent, enum element_kind kind) {
    struct element **place = parent ? &parent->first_child : &rule->pattern;
    while (*place) place = &(*place)->next;
    struct element *element = *place = arena_alloc(rule->arena, sizeof *element);
    *element = (struct element){.kind = kind, .parent = parent, .gap = TIME_MAX};
    element->link = element->round_link = LINK_THEN;
    element->rounds_min = element->rounds_max = 1;
    if (kind != ELEMENT_STEP) return element;
    element->step = (uint32_t)rule->step_count;
    rule->steps = arena_extend(rule->arena, rule->steps, rule->step_count, sizeof(struct element *));
    return rule->steps[rule->step_count++] = element;
}

const struct element *pattern_absence(const struct element *pattern) {
    const struct element *absence = NULL;
    for (const struct element *element = pattern->first_child; element; element = element->next) {
        if (element->link != LINK_NEXT_NOT) absence = element->link == LINK_THEN_NOT ? element : NULL;
    }
    return absence;
}

static void visit_elements(const struct element *element, clause_visitor *visit, void *context) {
    for (; element; element = element->next) {
        if (element->where) visit(context, element->where, CLAUSE_PATTERN);
        if (element->until) visit(context, element->until, CLAUSE_PATTERN);
        visit_elements(element->first_child, visit, context);
    }
}

void rule_ir_visit(const struct rule_ir *rule, clause_visitor *visit, void *context) {
    if (rule->filter) visit(context, rule->filter, CLAUSE_FILTER);
    for (size_t i = 0; i < rule->key_count; i++) visit(context, rule->keys[i].expr, CLAUSE_KEY);
    visit_elements(rule->pattern, visit, context);
    if (rule->unless) visit(context, rule->unless, CLAUSE_PATTERN);
    if (rule->when) visit(context, rule->when, CLAUSE_WHEN);
    if (rule->resolve_when) visit(context, rule->resolve_when, CLAUSE_RESOLVE_WHEN);
    for (size_t i = 0; i < rule->action_count; i++) {
        if (rule->actions[i].value) visit(context, rule->actions[i].value, CLAUSE_ACTION);
    }
    if (rule->alert) visit(context, rule->alert, CLAUSE_OUTPUT);
    if (rule->timeout_alert) visit(context, rule->timeout_alert, CLAUSE_OUTPUT);
    for (size_t i = 0; i < rule->field_count; i++) visit(context, rule->fields[i].expr, CLAUSE_OUTPUT);
}
