#include "patterns/compile/compiler.h"

#include "patterns/nfa/search_plan.h"

void compiler_fail(const struct compiler *compiler, struct span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose_verror(compiler->diagnostics, compiler->rule->source, span, format, arguments);
    va_end(arguments);
}

void field_list_add(const struct rule *rule, struct field_list *list, const struct field *field) {
    if (!field) return;
    list->items = arena_extend(rule->arena, list->items, list->count, sizeof(struct field *));
    list->items[list->count++] = field;
}

static void build_automaton(const struct compiler *compiler) {
    struct rule *rule = compiler->rule;
    struct error err;
    if (!automaton_build(&rule->automaton, rule, &err)) {
        compiler_fail(compiler, rule->ir->pattern->span,
                      "%s\nuse smaller counts, {n,} in place of a large maximum, or several rules",
                      err.message);
    } else if (rule->automaton.waits_without_gap && rule->ir->within == TIME_MAX &&
               !rule->ir->may_wait_forever) {
        compiler_fail(
            compiler, rule->ir->pattern->span,
            "this pattern could wait without limit\nadd `within 10m`, or `within forever` if that is meant");
    } else {
        rule->search = search_plan_of(rule);
        warn_of_overload(compiler);
    }
}

bool compile_rule(struct compiler *compiler) {
    struct rule *rule = compiler->rule;
    const struct rule_ir *ir = rule->ir;
    rule->version = rule_ir_version(ir);
    rule->input_version = rule_ir_input_version(ir);
    rule->skip_step = ir->skip_step ? ir->skip_step->step : 0;
    rule->links_matches = ir->links_matches;
    rule->has_monitor = ir->window || ir->when || ir->resolves || ir->suppress;
    check_structure(compiler);
    bind_names(compiler);
    if (compiler->diagnostics->errors == compiler->earlier_errors) check_types(compiler);
    if (compiler->diagnostics->errors > compiler->earlier_errors) return false;
    warn_of_likely_mistakes(compiler);
    compile_conditions(rule);
    if (ir->pattern) build_automaton(compiler);
    if (ir->window || ir->when || ir->resolves) rule->automaton.wants |= GATE_OPEN;
    return compiler->diagnostics->errors == compiler->earlier_errors;
}
