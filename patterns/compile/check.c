/* Refuses a rule whose pattern or clauses do not fit together. */
#include "patterns/compile/compiler.h"

static void check_quantifier(const struct compiler *compiler, const struct element *element) {
    if (element->rounds_min > element->rounds_max) {
        compiler_fail(compiler, element->quantifier_span,
                      "the least number of rounds is above the greatest\nwrite {%u,%u}", element->rounds_max,
                      element->rounds_min);
    } else if (element->rounds_max == 0) {
        compiler_fail(compiler, element->quantifier_span,
                      "this allows no round at all\nto forbid an event, write `then not` or `next not`");
    }
}

static void refuse_outside_loop(const struct compiler *compiler, const char *word, struct span span) {
    compiler_fail(compiler, span,
                  "`%s` applies only to a loop\nremove it, or add a quantifier such as + or {2,5}", word);
}

static void check_modifiers(const struct compiler *compiler, const struct element *element) {
    if (!element_is_loop(element)) {
        const char *word = element->round_link == LINK_NEXT ? "consecutive" : "combinations";
        if (element->is_greedy) refuse_outside_loop(compiler, "greedy", element->greedy);
        if (element->round_link != LINK_THEN) refuse_outside_loop(compiler, word, element->round_link_span);
        if (element->until) refuse_outside_loop(compiler, "until", element->until_span);
    }
    if (element->is_greedy && element->round_link == LINK_THEN_ANY)
        compiler_fail(compiler, element->round_link_span,
                      "`combinations` contradicts `greedy`\nkeep one of them");
}

static bool ends_in_optional(const struct element *element) {
    return element_is_optional(element) ||
           (element->kind == ELEMENT_GROUP && ends_in_optional(element_last_child(element)));
}

static void check_negation(const struct compiler *compiler, const struct element *negation,
                           const struct element *before) {
    if (negation->kind != ELEMENT_STEP) {
        compiler_fail(compiler, negation->span,
                      "only a single step can be negated\njoin the conditions with `or` in one step");
    }
    if (before && ends_in_optional(before)) {
        compiler_fail(compiler, negation->link_span,
                      "a negation cannot directly follow an optional element\nmove it before that element, "
                      "or write one rule with the element and one without");
    }
    bool closes_pattern = !negation->next && !negation->parent->parent;
    if (negation->gap != TIME_MAX && !(negation->link == LINK_THEN_NOT && closes_pattern)) {
        compiler_fail(compiler, negation->gap_span,
                      "a negation can have a `gap` only as the `then not` that ends the pattern\nput the gap "
                      "on the step after it");
    }
}

static void refuse_on_group(const struct compiler *compiler, const char *word, struct span span) {
    compiler_fail(compiler, span, "a group cannot have `%s`\nput it on a step inside the group", word);
}

static void check_group(const struct compiler *compiler, const struct element *group) {
    if (group->where) refuse_on_group(compiler, "where", group->where_span);
    if (group->is_greedy) refuse_on_group(compiler, "greedy", group->greedy);
    if (group->gap != TIME_MAX) refuse_on_group(compiler, "gap", group->gap_span);
    const struct element *last = element_last_child(group), *required = group->first_child;
    if (element_is_negation(last))
        compiler_fail(compiler, last->link_span, "a group cannot end in a negation\nmove it after the group");
    while (required && element_is_optional(required)) required = required->next;
    if (!required)
        compiler_fail(
            compiler, group->span,
            "every step of this group is optional\nrequire one of them, and make the group optional: (...)?");
}

static void check_sequence(const struct compiler *compiler, const struct element *group) {
    for (const struct element *element = group->first_child, *before = NULL; element;
         before = element, element = element->next) {
        check_quantifier(compiler, element);
        check_modifiers(compiler, element);
        if (element_is_negation(element)) check_negation(compiler, element, before);
        if (element->kind != ELEMENT_GROUP) continue;
        check_group(compiler, element);
        check_sequence(compiler, element);
    }
}

static void check_deadlines(const struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    if (ir->within != TIME_MAX) return;
    const struct element *absence = pattern_absence(ir->pattern);
    if (absence && element_last_child(ir->pattern)->gap == TIME_MAX) {
        compiler_fail(compiler, absence->link_span,
                      "a closing `then not` needs a deadline, at which it fires\nadd `within 10m`, or end "
                      "the pattern with `gap 10m`");
    }
    bool has_gap = false;
    for (size_t i = 0; i < ir->step_count; i++) has_gap |= ir->steps[i]->gap != TIME_MAX;
    if (ir->timeout_alert && !has_gap) {
        compiler_fail(compiler, ir->timeout_span,
                      "this pattern has no deadline, so it never times out\nadd `within 10m`, or a `gap`");
    }
}

void check_structure(const struct compiler *compiler) {
    const struct rule_ir *rule = compiler->rule->ir;
    if (rule->pattern) check_sequence(compiler, rule->pattern);
    if (rule->skip_step && element_is_negation(rule->skip_step))
        compiler_fail(compiler, rule->skip_step_span,
                      "`%s` is a negation, and takes no event to skip to\nname another step",
                      rule->skip_step->name);
    if (rule->pattern) check_deadlines(compiler);
    if (rule->when && (rule->within != TIME_MAX || rule->may_wait_forever || rule->unless ||
                       rule->timeout_alert || rule->skip != SKIP_OVERLAPPING)) {
        compiler_fail(compiler, rule->when->span,
                      "`within`, `skip`, `unless` and `on timeout` go only with `match`\nwith `when`, use "
                      "`window` and `filter`");
    }
    if (rule->pattern && rule->resolves && !rule->resolve_when) {
        compiler_fail(compiler, rule->resolve_span,
                      "a `match` rule must say what resolves it\nwrite `resolve when CONDITION`, or `resolve "
                      "when true` for any event");
    }
}
