/* Reports what the grammar lets through but a pattern may not be. */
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

static void check_modifiers(const struct compiler *compiler, const struct element *element) {
    const struct span words[] = {element->greedy, element->consecutive, element->combinations,
                                 element->until_span};
    for (size_t i = 0; i < COUNT_OF(words) && !element_is_loop(element); i++) {
        struct text word = source_slice(compiler->rule->source, words[i]);
        if (word.size)
            compiler_fail(compiler, words[i],
                          "`%.*s` applies only to a loop\nremove it, or add a quantifier such as + or {2,5}",
                          (int)word.size, word.data);
    }
    if (element->combinations.size && (element->consecutive.size || element->greedy.size)) {
        compiler_fail(compiler, element->combinations, "`combinations` contradicts `%s`\nkeep one of them",
                      element->greedy.size ? "greedy" : "consecutive");
    }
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
    } else if (negation->quantifier_span.size) {
        compiler_fail(
            compiler, negation->quantifier_span,
            "a negation cannot have a quantifier\nremove it: one such event is enough to end the match");
    }
    if (before && ends_in_optional(before)) {
        compiler_fail(compiler, negation->link_span,
                      "a negation cannot directly follow an optional element\nmove it before that element, "
                      "or write one rule with the element and one without");
    }
    bool closes_pattern = !negation->next && !negation->parent->parent;
    if (negation->gap_span.size && !(negation->link == LINK_THEN_NOT && closes_pattern)) {
        compiler_fail(compiler, negation->gap_span,
                      "a negation can have a `gap` only as the `then not` that ends the pattern\nput the gap "
                      "on the step after it");
    }
}

static void check_group(const struct compiler *compiler, const struct element *group) {
    const struct span words[] = {group->where_span, group->greedy, group->gap_span};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct text word = source_slice(compiler->rule->source, words[i]);
        if (word.size)
            compiler_fail(compiler, words[i], "a group cannot have `%.*s`\nput it on a step inside the group",
                          (int)word.size, word.data);
    }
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

static void check_names(const struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    for (size_t i = 0; i < ir->step_count; i++) {
        const struct element *step = ir->steps[i];
        if (compiler_find_step(compiler, text_of(step->name), step->span) == step) continue;
        compiler_fail(compiler, step->span,
                      "two steps are named `%s`\nrename one, or repeat the step with %s{2}", step->name,
                      step->name);
    }
    if (!ir->skip_step) return;
    const struct element *target = compiler_find_step(compiler, text_of(ir->skip_step), ir->skip_step_span);
    if (target && element_is_negation(target)) {
        compiler_fail(compiler, ir->skip_step_span,
                      "`%s` is a negation, and takes no event to skip to\nname another step", target->name);
    }
    if (target) compiler->rule->skip_step = target->step;
}

static void check_deadlines(const struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    if (ir->within != TIME_MAX) return;
    const struct element *absence = NULL;
    for (const struct element *element = ir->pattern->first_child; element; element = element->next) {
        if (element->link != LINK_NEXT_NOT) absence = element->link == LINK_THEN_NOT ? element : NULL;
    }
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

void check_pattern(const struct compiler *compiler) {
    check_sequence(compiler, compiler->rule->ir->pattern);
    check_names(compiler);
    check_deadlines(compiler);
}
