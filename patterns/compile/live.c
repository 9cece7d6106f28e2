/* Binds the names of params, tables and other rules. */
#include "patterns/compile/compiler.h"

static const struct variable *find_variable(const struct compiler *compiler, const char *name,
                                            struct span span) {
    const struct variable *variable = catalog_find(compiler->catalog, name, false);
    if (variable) return variable;
    const struct rule_ir *ir = compiler->rule->ir;
    struct nearest nearest = {.word = text_of(name)};
    for (size_t i = 0; i < ir->step_count; i++) nearest_offer(&nearest, ir->steps[i]->name);
    for (uint32_t i = 0; i < catalog_size(compiler->catalog); i++) {
        if (catalog_at(compiler->catalog, i)->kind != VARIABLE_RULE &&
            !catalog_at(compiler->catalog, i)->is_removed)
            nearest_offer(&nearest, catalog_at(compiler->catalog, i)->name);
    }
    if (nearest.best) {
        compiler_fail(compiler, span,
                      "there is no step `%s`, and no param or table of that name\ndid you mean `%s`?", name,
                      nearest.best);
    } else {
        compiler_fail(compiler, span,
                      "there is no step `%s`, and no param or table of that name\ndeclare it outside the "
                      "rule: param %s = VALUE",
                      name, name);
    }
    return NULL;
}

static void check_use(const struct compiler *compiler, const struct expr *expr) {
    const char *name = expr->variable->name;
    bool is_table = expr->variable->kind == VARIABLE_TABLE;
    if (is_table && !expr->count) {
        compiler_fail(compiler, expr->span,
                      "`$%s` is a table\nwrite $%s[KEY].COLUMN, or $%s[KEY] != null to test for a row", name,
                      name, name);
    } else if (!is_table && (expr->count || expr->field)) {
        compiler_fail(compiler, expr->span, "`$%s` is a %s, and has no parts\nwrite %s$%s", name,
                      variable_kind_name(expr->variable->kind),
                      expr->variable->kind == VARIABLE_SET ? "VALUE in " : "", name);
    }
}

void bind_variable(const struct compiler *compiler, struct expr *expr) {
    struct rule *rule = compiler->rule;
    expr->kind = EXPR_VARIABLE;
    expr->reads_match = true;
    expr->variable = find_variable(compiler, expr->value.text, expr->span);
    if (!expr->variable) return;
    check_use(compiler, expr);
    rule->reads = arena_extend(rule->arena, rule->reads, rule->read_count, sizeof(struct variable *));
    rule->reads[rule->read_count++] = expr->variable;
    if (expr->variable->kind != VARIABLE_TABLE) return;
    rule->lookups = arena_extend(rule->arena, rule->lookups, rule->lookup_count, sizeof(struct expr *));
    rule->lookups[rule->lookup_count++] = expr;
}

static void bind_action(const struct compiler *compiler, struct action *action) {
    if (action->kind == ACTION_ENABLE || action->kind == ACTION_DISABLE) {
        action->variable = catalog_rule(compiler->catalog, action->target);
        return;
    }
    action->variable = find_variable(compiler, action->target, action->target_span);
    if (!action->variable ||
        action->variable->kind == (action->kind == ACTION_SET ? VARIABLE_PARAM : VARIABLE_SET))
        return;
    compiler_fail(
        compiler, action->target_span,
        "`$%s` is a %s\n`set` changes a param, and `add` and `remove` one that was declared as a list",
        action->target, variable_kind_name(action->variable->kind));
}

void bind_other_rules(const struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    compiler->rule->variable = catalog_rule(compiler->catalog, ir->name);
    for (size_t i = 0; i < ir->action_count; i++) bind_action(compiler, &ir->actions[i]);
    for (struct stream_name *from = ir->from; from < ir->from + ir->from_count; from++) {
        if (from->is_rule) from->rule = catalog_rule(compiler->catalog, from->name);
    }
}
