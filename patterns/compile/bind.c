/* Binds the names in a rule to functions, params, tables and other rules, and indexes its lists of constants.
 */
#include "base/value/timestamp.h"
#include "patterns/compile/compiler.h"
#include "patterns/data/network.h"
#include "patterns/data/text_set.h"
#include "patterns/data/value_set.h"
#include "patterns/eval/functions.h"

static void bind_expr(const struct compiler *compiler, struct expr *expr);

/* ---- Params, tables and rules. */

static const struct variable *find_variable(const struct compiler *compiler, const char *name,
                                            struct span span) {
    const struct variable *variable = catalog_find(compiler->catalog, name, false);
    if (variable) return variable;
    const struct rule_ir *ir = compiler->rule->ir;
    struct nearest nearest = {.word = text_of(name)};
    for (size_t i = 0; i < ir->step_count; i++) nearest_offer(&nearest, ir->steps[i]->name);
    for (uint32_t i = 0; i < catalog_size(compiler->catalog); i++) {
        variable = catalog_at(compiler->catalog, i);
        if (variable->kind != VARIABLE_RULE && !variable->is_removed) nearest_offer(&nearest, variable->name);
    }
    compiler_fail(compiler, span, "there is no step `%s`, and no param or table of that name\n%s", name,
                  nearest.best
                      ? arena_printf(ir->arena, "did you mean `%s`?", nearest.best)
                      : arena_printf(ir->arena, "declare it outside the rule: param %s = VALUE", name));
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

static void bind_variable(const struct compiler *compiler, struct expr *expr) {
    struct rule *rule = compiler->rule;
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

static void bind_expected(const struct compiler *compiler) {
    const struct rule_ir *rule = compiler->rule->ir;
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

/* ---- Constants. */

/* NULL unless it is a list of constants. */
static struct text_set *index_list(const struct compiler *compiler, struct expr *list) {
    struct arena *arena = compiler->rule->arena;
    if (list->kind != EXPR_LIST) return NULL;
    struct text_set *set = text_set_new(arena);
    for (uint32_t i = 0; i < list->count; i++) {
        const struct expr *item = list->operands[i];
        struct text *text = arena_copy(arena, (struct text[]){text_of(TEXT_OF_NULL)}, sizeof *text);
        char *room = value_is_number(item->value) ? arena_alloc(arena, VALUE_TEXT_BYTES) : NULL;
        if (item->kind != EXPR_CONSTANT || !(expr_is_null(item) || value_as_text(item->value, room, text)))
            return NULL;
        if (!text_set_find(set, *text)) text_set_add(set, text);
    }
    list->texts = set;
    return set;
}

static void index_items(const struct compiler *compiler, struct expr *in) {
    struct value_set *set = value_set_new(compiler->rule->arena);
    for (uint32_t i = 1; i < in->count; i++) {
        if (in->operands[i]->kind != EXPR_CONSTANT || !value_set_add(set, in->operands[i]->value)) return;
    }
    value_set_sort(set);
    in->set = set;
}

static void bind_range(const struct compiler *compiler, struct expr *range) {
    if (range->kind != EXPR_CONSTANT) return;
    struct network *network = arena_alloc(compiler->rule->arena, sizeof *network);
    range->network = network;
    if (range->value.type == VALUE_STRING && network_parse(value_text(range->value), network)) return;
    compiler_fail(compiler, range->span,
                  "this is not an address range\nwrite \"10.0.0.0/8\" or \"2001:db8::/32\"");
}

static void bind_ranges(const struct compiler *compiler, struct expr *call) {
    for (uint32_t i = 1; i < call->count; i++) {
        struct expr *ranges = call->operands[i];
        bind_range(compiler, ranges);
        for (uint32_t j = 0; ranges->kind == EXPR_LIST && j < ranges->count; j++) {
            if (!expr_is_null(ranges->operands[j])) bind_range(compiler, ranges->operands[j]);
        }
        struct text_set *texts = index_list(compiler, ranges);
        if (texts) text_set_index_ranges(texts);
    }
}

static void bind_zone(const struct compiler *compiler, struct expr *zone) {
    struct time_style style = {0};
    struct error err;
    if (zone->kind != EXPR_CONSTANT) return;
    if (!time_style_set_zone(&style, compiler->rule->arena,
                             zone->value.type == VALUE_STRING ? zone->value.text : "?", &err))
        compiler_fail(compiler, zone->span, "%s", err.message);
    zone->zone = style.zone;
}

/* ---- Expressions. */

static void bind_operands(const struct compiler *compiler, struct expr *expr, bool ends_in_regex) {
    for (uint32_t i = 0; i < expr->count - ends_in_regex; i++) {
        bind_expr(compiler, expr->operands[i]);
        expr->reads_match |= expr->operands[i]->reads_match;
    }
    if (ends_in_regex && expr->operands[expr->count - 1]->kind != EXPR_REGEX) {
        compiler_fail(compiler, expr->operands[expr->count - 1]->span,
                      "expected a regex\nwrite it between slashes: /like this/i");
    }
}

static void check_set(const struct compiler *compiler, const struct expr *set) {
    bool is_param = set->kind == EXPR_VARIABLE && set->variable && set->variable->kind == VARIABLE_PARAM &&
                    set->variable->type != VALUE_NULL;
    if (!is_param && set->kind != EXPR_CONSTANT && (set->kind != EXPR_VARIABLE || !set->count || set->field))
        return;
    compiler_fail(compiler, set->span,
                  "`in` takes a list or a set, or a field that is an array\nwrite in [\"a\", \"b\"], or in "
                  "$name after `param name = []`; for a table, $name[KEY] != null");
}

static void report_unknown_function(const struct compiler *compiler, const struct expr *call) {
    const char *name = call->value.text;
    struct span span = {call->span.offset, call->span.size ? call->value.size : 0};
    struct nearest nearest = {.word = text_of(name)};
    for (size_t i = 0; function_table[i].name; i++) nearest_offer(&nearest, function_table[i].name);
    nearest_offer(&nearest, "prev");
    for (enum aggregate_kind kind = 0; kind < AGGREGATE_TIME; kind++)
        nearest_offer(&nearest, aggregate_name(kind));
    compiler_fail(compiler, span,
                  nearest.best ? "unknown function `%s`\ndid you mean `%s`?" : "unknown function `%s`", name,
                  nearest.best);
}

static void bind_call(const struct compiler *compiler, struct expr *call) {
    const struct function *function = call->function = function_named(call->value.text);
    if (!function) {
        report_unknown_function(compiler, call);
    } else if (call->count < function->arguments_min || call->count > function->arguments_max || call->op ||
               (function->reads_window && !compiler->rule->ir->window)) {
        compiler_fail(compiler, call->span, "wrong arguments for %s()\nwrite %s", function->name,
                      function->usage);
    } else {
        call->reads_match = function->reads_window;
        if (call->count == 2 && function->takes_rest & TYPE_ZONE) bind_zone(compiler, call->operands[1]);
        bind_operands(compiler, call, function->takes_rest & TYPE_REGEX);
        if (function->takes_rest & TYPE_RANGE) bind_ranges(compiler, call);
    }
}

static bool reads_other_events(const struct expr *expr) {
    return expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_WINDOW;
}

static bool reads_other_times(const struct expr *expr) {
    return reads_other_events(expr) || expr_is_call(expr, "now");
}

static bool is_variable(const struct expr *expr) {
    return expr->kind == EXPR_VARIABLE;
}

static void check_window_aggregate(const struct compiler *compiler, const struct expr *aggregate) {
    const char *name = aggregate_name(aggregate->op);
    if (!compiler->rule->ir->window)
        compiler_fail(
            compiler, aggregate->span,
            "%s() takes the events of one step, or needs a `window`\nwrite %s($STEP%s), or add `window 5m`",
            name, name, aggregate->op == AGGREGATE_COUNT ? "" : ".FIELD");
    for (uint32_t i = 0; i < aggregate->count; i++) {
        const struct expr *found = expr_find(aggregate->operands[i], reads_other_times);
        if (found)
            compiler_fail(compiler, found->span,
                          "inside an aggregate over a window, only each event's own fields can be read");
        if (i == 0 && (found = expr_find(aggregate->operands[i], is_variable)))
            compiler_fail(compiler, found->span,
                          "an aggregate's value cannot read a param or a table\nmove it outside the "
                          "aggregate, or into its `where`");
    }
}

static void bind_template(const struct compiler *compiler, struct expr *expr) {
    struct diagnostics ignored = {0};
    struct compiler trial = *compiler;
    if (expr->value.type == VALUE_STRING) trial.diagnostics = &ignored;
    bind_operands(&trial, expr, false);
    if (ignored.errors)
        *expr = *expr_new(trial.rule->arena, (struct expr){.value = expr->value, .span = expr->span});
    diagnostics_fini(&ignored);
}

static void bind_expr(const struct compiler *compiler, struct expr *expr) {
    struct rule *rule = compiler->rule;
    if (expr->is_bound) return;
    expr->is_bound = true;
    expr->reads_match = reads_other_events(expr) || is_variable(expr);
    if (expr->field) expr->slot = expr->field->slot;
    if (expr->kind != EXPR_CALL && expr->kind != EXPR_TEMPLATE)
        bind_operands(compiler, expr, expr->kind == EXPR_MATCHES);
    if (expr->kind != EXPR_VARIABLE && expr->kind != EXPR_ELEMENT)
        field_list_add(rule, &rule->named, expr->field);
    struct text_set *texts = NULL;
    switch (expr->kind) {
    case EXPR_CALL: bind_call(compiler, expr); break;
    case EXPR_TEMPLATE: bind_template(compiler, expr); break;
    case EXPR_VARIABLE: bind_variable(compiler, expr); break;
    case EXPR_WINDOW: check_window_aggregate(compiler, expr); break;
    case EXPR_PREVIOUS: rule->reads_previous |= expr->op; break;
    case EXPR_MEMBER: check_set(compiler, expr->operands[1]); break;
    case EXPR_IN: index_items(compiler, expr); break;
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH: texts = index_list(compiler, expr->operands[1]); break;
    case EXPR_REGEX:
        compiler_fail(compiler, expr->span, "a regex is not a value\nwrite FIELD matches /regex/");
        break;
    default: break;
    }
    if (texts) text_set_index_parts(texts);
}

/* ---- Clauses. */

static bool reads_pattern(const struct expr *expr) {
    return expr->kind == EXPR_AGGREGATE || (expr->kind == EXPR_PREVIOUS && !expr->op);
}

static bool reads_window(const struct expr *expr) {
    return expr->kind == EXPR_WINDOW ||
           (expr->kind == EXPR_CALL && expr->reads_match && expr->function->reads_window);
}

static void bind_clause(void *context, struct expr *expr, enum clause clause) {
    static const char *const before_matching[CLAUSE_OUTPUT + 1] = {[CLAUSE_FILTER] = "filter",
                                                                   [CLAUSE_KEY] = "key",
                                                                   [CLAUSE_WHEN] = "when",
                                                                   [CLAUSE_RESOLVE_WHEN] = "resolve when"};
    const struct compiler *compiler = context;
    bind_expr(compiler, expr);
    if (!before_matching[clause]) return;
    if (expr_find(expr, reads_pattern) || (clause <= CLAUSE_KEY && expr_find(expr, reads_window))) {
        compiler_fail(compiler, expr->span,
                      "a `%s` sees only the current event\nmove the part that looks at other events into a "
                      "step's `where`",
                      before_matching[clause]);
    } else if (clause == CLAUSE_KEY && expr->reads_match) {
        compiler_fail(compiler, expr->span,
                      "a key cannot read a param or a table\nput the value in a `field` of a quiet rule, and "
                      "key a `from rule` by that");
    }
}

void bind_names(struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    bind_expected(compiler);
    compiler->rule->variable = catalog_rule(compiler->catalog, ir->name);
    for (size_t i = 0; i < ir->action_count; i++) bind_action(compiler, &ir->actions[i]);
    for (struct stream_name *from = ir->from; from < ir->from + ir->from_count; from++) {
        if (from->is_rule) from->rule = catalog_rule(compiler->catalog, from->name);
    }
    rule_ir_visit(ir, bind_clause, compiler);
}
