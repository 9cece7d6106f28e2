/* Checks the clauses and aggregates that have to do with windows and incidents. */
#include "patterns/compile/compiler.h"

static void note_reach(void *context, const struct expr *expr) {
    const struct expr **found = context;
    bool is_now = expr->kind == EXPR_CALL && text_is(value_text(expr->value), "now");
    if (expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_WINDOW || is_now)
        found[0] = expr;
    if (expr->kind == EXPR_VARIABLE) found[1] = expr;
}

/* Leaves the call with two operands, the value and the condition; one that is missing is `true`. */
void become_window_aggregate(const struct compiler *compiler, struct expr *call, enum aggregate_kind kind) {
    const char *name = call->value.text;
    uint32_t value_count = call->count - call->op;
    if (!compiler->rule->ir->window) {
        compiler_fail(
            compiler, call->span,
            "%s() takes the events of one step, or needs a `window`\nwrite %s($STEP%s), or add `window 5m`",
            name, name, kind == AGGREGATE_COUNT ? "" : ".FIELD");
    } else if (value_count > 1 || (!value_count && kind != AGGREGATE_COUNT)) {
        compiler_fail(compiler, call->span,
                      "wrong arguments for %s()\nwrite %s(FIELD) or %s(FIELD where CONDITION)", name, name,
                      name);
    }
    struct expr *always = expr_new(compiler->rule->arena, EXPR_CONSTANT, call->span);
    always->value = value_of(VALUE_BOOL, true);
    struct expr *parts[] = {value_count ? call->operands[0] : always,
                            call->op ? call->operands[call->count - 1] : always};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const struct expr *found[2] = {0};
        expr_visit(parts[i], note_reach, found);
        if (found[0])
            compiler_fail(compiler, found[0]->span,
                          "inside an aggregate over a window, only each event's own fields can be read");
        if (found[1] && i == 0)
            compiler_fail(compiler, found[1]->span,
                          "an aggregate's value cannot read a param or a table\nmove it outside the "
                          "aggregate, or into its `where`");
    }
    call->kind = EXPR_WINDOW;
    call->op = kind;
    call->operands = arena_copy(compiler->rule->arena, parts, sizeof parts);
    call->count = COUNT_OF(parts);
    call->reads_match = true;
}

void check_alerting_clauses(const struct compiler *compiler) {
    const struct rule_ir *rule = compiler->rule->ir;
    if (rule->when &&
        (rule->within_span.size || rule->unless || rule->timeout_alert || rule->skip != SKIP_OVERLAPPING)) {
        compiler_fail(compiler, rule->when->span,
                      "`within`, `skip`, `unless` and `on timeout` go only with `match`\nwith `when`, use "
                      "`window` and `filter`");
    }
    if (rule->pattern && rule->resolves && !rule->resolve_when) {
        compiler_fail(compiler, rule->resolve_span,
                      "a `match` rule must say what resolves it\nwrite `resolve when CONDITION`, or `resolve "
                      "when true` for any event");
    }
    if (!rule->expected) return;
    const struct variable *table = catalog_find(compiler->catalog, rule->expected, false);
    compiler->rule->expected = table;
    if (!table || table->kind != VARIABLE_TABLE) {
        compiler_fail(compiler, rule->expected_span,
                      "there is no table `%s`\ndeclare it outside the rule: table %s key COLUMN",
                      rule->expected, rule->expected);
    } else if (table->has_ranges) {
        compiler_fail(compiler, rule->expected_span, "`$%s` has ranges, and no keys to expect",
                      rule->expected);
    } else if (rule->key_count != 1 || rule->keys->expr->kind != EXPR_FIELD) {
        compiler_fail(compiler, rule->expected_span,
                      "`expect keys` needs a key that is one field\nwrite `key FIELD`");
    }
}
