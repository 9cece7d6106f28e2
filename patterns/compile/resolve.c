/* Binds the names in a rule's expressions to steps and functions. */
#include "patterns/compile/compiler.h"
#include "patterns/expr/aggregate.h"
#include "patterns/expr/functions.h"
#include "patterns/expr/network.h"
#include "patterns/expr/value_set.h"

static void resolve(const struct compiler *compiler, struct expr *expr);

/* Makes `expr` the aggregate of that kind over `reference`, which may be `expr` itself. */
static void become_aggregate(const struct compiler *compiler, struct expr *expr, const struct expr *reference,
                             enum aggregate_kind kind) {
    struct text name = value_text(reference->value);
    const struct element *step = compiler_find_step(compiler, name, reference->span);
    if (step && kind == AGGREGATE_TIME && reference->field) {
        compiler_fail(
            compiler, reference->span,
            "time() takes a step, not its field\nwrite time($%s), or parse_time() for a time in a field",
            step->name);
    } else if (step && !reference->field && kind != AGGREGATE_COUNT && kind != AGGREGATE_TIME) {
        compiler_fail(
            compiler, reference->span,
            "`$%s` is a step, and has no value of its own\nwrite $%s.FIELD, count($%s) or time($%s)",
            step->name, step->name, step->name, step->name);
    }
    *expr = (struct expr){.kind = EXPR_AGGREGATE,
                          .op = kind,
                          .value = reference->value,
                          .field = reference->field,
                          .slot = reference->slot,
                          .step = step ? step->step : 0,
                          .first_register = NO_REGISTER,
                          .span = expr->span,
                          .depth = 1,
                          .reads_match = true};
}

static void become_previous(const struct compiler *compiler, struct expr *call) {
    if (call->count != 1 || call->operands[0]->kind != EXPR_FIELD) {
        compiler_fail(compiler, call->span, "prev() takes one field\nwrite prev(amount)");
        return;
    }
    const struct field *field = call->operands[0]->field;
    *call = (struct expr){.kind = EXPR_PREVIOUS,
                          .field = field,
                          .slot = field->slot,
                          .span = call->span,
                          .depth = 1,
                          .reads_match = true};
}

static void report_unknown_function(const struct compiler *compiler, const struct expr *call) {
    static const char *const planned[] = {"any", "all", "full", "geo_km", "hour", "weekday"};
    static const char *const others[] = {"prev", "count", "first", "last",     "sum",
                                         "avg",  "min",   "max",   "distinct", "values"};
    const char *name = call->value.text;
    struct span span = {call->span.offset, call->value.size};
    for (size_t i = 0; i < COUNT_OF(planned); i++) {
        if (strcmp(name, planned[i]) != 0) continue;
        compiler_fail(compiler, span, "%s() is not available in this version of weir", name);
        return;
    }
    struct nearest nearest = {.word = text_of(name)};
    for (size_t i = 0; function_at(i); i++) nearest_offer(&nearest, function_at(i)->name);
    for (size_t i = 0; i < COUNT_OF(others); i++) nearest_offer(&nearest, others[i]);
    if (nearest.best) {
        compiler_fail(compiler, span, "unknown function `%s`\ndid you mean `%s`?", name, nearest.best);
    } else {
        compiler_fail(compiler, span, "unknown function `%s`", name);
    }
}

static void resolve_operands(const struct compiler *compiler, struct expr *expr, bool ends_in_regex) {
    for (uint32_t i = 0; i < expr->count - ends_in_regex; i++) {
        resolve(compiler, expr->operands[i]);
        expr->reads_match |= expr->operands[i]->reads_match;
    }
    if (ends_in_regex && expr->operands[expr->count - 1]->kind != EXPR_REGEX) {
        compiler_fail(compiler, expr->operands[expr->count - 1]->span,
                      "expected a regex\nwrite it between slashes: /like this/i");
    }
}

static void resolve_ranges(const struct compiler *compiler, struct expr *call) {
    for (uint32_t i = 1; i < call->count; i++) {
        struct expr *range = call->operands[i];
        if (range->kind != EXPR_CONSTANT) continue;
        struct network *network = arena_alloc(compiler->rule->arena, sizeof *network);
        range->network = network;
        if (range->value.type == VALUE_STRING && network_parse(value_text(range->value), network)) continue;
        compiler_fail(compiler, range->span,
                      "this is not an address range\nwrite \"10.0.0.0/8\" or \"2001:db8::/32\"");
    }
}

static void resolve_function(const struct compiler *compiler, struct expr *call) {
    const char *name = call->value.text;
    const struct function *function = function_at(0);
    for (size_t i = 1; function && strcmp(function->name, name) != 0; i++) function = function_at(i);
    if (!function) {
        report_unknown_function(compiler, call);
    } else if (call->count < function->arguments_min || call->count > function->arguments_max) {
        compiler_fail(compiler, call->span, "wrong arguments for %s()\nwrite %s", name, function->usage);
    } else {
        call->function = function;
        resolve_operands(compiler, call, strcmp(name, "extract") == 0);
        if (strcmp(name, "cidr") == 0) resolve_ranges(compiler, call);
    }
}

static void resolve_call(const struct compiler *compiler, struct expr *call) {
    struct text name = value_text(call->value);
    enum aggregate_kind kind = AGGREGATE_TIME;
    if (aggregate_named(name, &kind) && call->count == 1 && call->operands[0]->kind == EXPR_STEP) {
        become_aggregate(compiler, call, call->operands[0], kind);
    } else if (kind != AGGREGATE_TIME) {
        compiler_fail(compiler, call->span, "%s() takes the events of one step\nwrite %s($%s%s)", name.data,
                      name.data, compiler->rule->syntax->steps[0]->name,
                      kind == AGGREGATE_COUNT ? "" : ".FIELD");
    } else if (text_is(name, "prev")) {
        become_previous(compiler, call);
    } else {
        resolve_function(compiler, call);
    }
}

/* Within its rule, a step hides a param of its name. */
static void resolve_name(const struct compiler *compiler, struct expr *expr) {
    const struct rule_syntax *syntax = compiler->rule->syntax;
    for (size_t i = 0; i < syntax->step_count && !expr->count; i++) {
        if (strcmp(syntax->steps[i]->name, expr->value.text) != 0) continue;
        become_aggregate(compiler, expr, expr, AGGREGATE_LAST);
        return;
    }
    resolve_operands(compiler, expr, false);
    bind_variable(compiler, expr);
}

static void check_set(const struct compiler *compiler, const struct expr *set) {
    if (set->kind == EXPR_VARIABLE && (!set->variable || set->variable->kind == VARIABLE_SET)) return;
    compiler_fail(compiler, set->span,
                  "`in` takes a list or a set\nwrite in [\"a\", \"b\"], or in $name after `param name = []`; "
                  "for a table, $name[KEY] != null");
}

static void resolve(const struct compiler *compiler, struct expr *expr) {
    switch (expr->kind) {
    case EXPR_STEP: resolve_name(compiler, expr); break;
    case EXPR_CALL: resolve_call(compiler, expr); break;
    case EXPR_REGEX:
        compiler_fail(compiler, expr->span, "a regex is not a value\nwrite FIELD matches /regex/");
        break;
    default: resolve_operands(compiler, expr, expr->kind == EXPR_MATCHES);
    }
    if (expr->kind == EXPR_FIELD || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_AGGREGATE)
        field_list_add(compiler->rule, &compiler->rule->named, expr->field);
    if (expr->kind == EXPR_MEMBER) check_set(compiler, expr->operands[1]);
    if (expr->kind == EXPR_IN)
        expr->set = value_set_new(compiler->rule->arena, expr->operands + 1, expr->count - 1);
}

static void resolve_if_present(const struct compiler *compiler, struct expr *expr) {
    if (expr) resolve(compiler, expr);
}

static void note_match(void *found, const struct expr *expr) {
    *(bool *)found |= expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS;
}

static void resolve_before_matching(const struct compiler *compiler, struct expr *expr, const char *clause) {
    bool reads_match = false;
    resolve_if_present(compiler, expr);
    expr_visit(expr, note_match, &reads_match);
    if (reads_match) {
        compiler_fail(
            compiler, expr->span,
            "a `%s` sees only the current event\nmove the part with $step or prev() into a step's `where`",
            clause);
    } else if (expr && expr->reads_match && strcmp(clause, "key") == 0) {
        compiler_fail(compiler, expr->span,
                      "a key cannot read a param or a table\nput the value in a `field` of a quiet rule, and "
                      "key a `from rule` by that");
    }
}

static void resolve_element(const struct compiler *compiler, const struct element *element) {
    resolve_if_present(compiler, element->where);
    resolve_if_present(compiler, element->until);
    for (const struct element *child = element->first_child; child; child = child->next)
        resolve_element(compiler, child);
}

static void resolve_template(const struct compiler *compiler, const struct template *template) {
    for (size_t i = 0; template && i < template->count; i++) resolve(compiler, template->parts[i]);
}

void resolve_expressions(const struct compiler *compiler) {
    const struct rule_syntax *syntax = compiler->rule->syntax;
    resolve_before_matching(compiler, syntax->filter, "filter");
    for (size_t i = 0; i < syntax->key_count; i++)
        resolve_before_matching(compiler, syntax->keys[i].expr, "key");
    resolve_element(compiler, syntax->pattern);
    resolve_if_present(compiler, syntax->unless);
    for (size_t i = 0; i < syntax->action_count; i++) resolve_if_present(compiler, syntax->actions[i].value);
    resolve_template(compiler, syntax->alert);
    resolve_template(compiler, syntax->timeout_alert);
    for (size_t i = 0; i < syntax->field_count; i++) resolve(compiler, syntax->fields[i].expr);
}
