#include "patterns/compile/compiler.h"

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

const struct element *compiler_find_step(const struct compiler *compiler, struct text name,
                                         struct span span) {
    const struct rule_ir *ir = compiler->rule->ir;
    for (size_t i = 0; i < ir->step_count; i++) {
        if (text_is(name, ir->steps[i]->name)) return ir->steps[i];
    }
    struct nearest nearest = {.word = name};
    struct buffer names = {0};
    for (size_t i = 0; i < ir->step_count; i++) {
        nearest_offer(&nearest, ir->steps[i]->name);
        if (i < 10) buffer_printf(&names, "%s%s", i ? ", " : "", ir->steps[i]->name);
    }
    if (nearest.best) {
        compiler_fail(compiler, span, "this rule has no step `%.*s`\ndid you mean `%s`?", (int)name.size,
                      name.data, nearest.best);
    } else {
        compiler_fail(compiler, span, "this rule has no step `%.*s`\nits steps are %s", (int)name.size,
                      name.data, buffer_string(&names));
    }
    buffer_fini(&names);
    return NULL;
}

static void build_automaton(const struct compiler *compiler) {
    struct rule *rule = compiler->rule;
    struct error err;
    if (!automaton_build(&rule->automaton, rule, &err)) {
        compiler_fail(compiler, rule->ir->pattern->span,
                      "%s\nuse smaller counts, {n,} in place of a large maximum, or several rules",
                      err.message);
    } else if (rule->automaton.waits_without_gap && !rule->ir->within_span.size) {
        compiler_fail(
            compiler, rule->ir->pattern->span,
            "this pattern could wait without limit\nadd `within 10m`, or `within forever` if that is meant");
    }
}

bool compile_rule(struct rule *rule, struct catalog *catalog, struct diagnostics *diagnostics) {
    const struct rule_ir *ir = rule->ir;
    const struct compiler compiler = {.rule = rule, .catalog = catalog, .diagnostics = diagnostics};
    size_t errors = diagnostics->errors;

    if (ir->pattern) check_pattern(&compiler);
    check_alerting_clauses(&compiler);
    bind_other_rules(&compiler);
    resolve_expressions(&compiler);
    if (diagnostics->errors > errors) return false;
    check_types(&compiler);
    if (diagnostics->errors > errors) return false;
    warn_of_traps(&compiler);
    compile_conditions(rule);
    if (ir->pattern) build_automaton(&compiler);
    rule->has_watch = ir->window || ir->when || ir->resolves || ir->suppress;
    if (ir->window || ir->when || ir->resolves) rule->automaton.wants |= GATE_OPEN;
    rule->version = rule_version(ir);
    rule->input_version = rule_input_version(ir);
    return diagnostics->errors == errors;
}
