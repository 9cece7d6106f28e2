/* Binds the names in a rule's expressions to steps and functions. */
#include "base/value/timestamp.h"
#include "patterns/compile/compiler.h"
#include "patterns/eval/aggregate.h"
#include "patterns/eval/functions.h"
#include "patterns/eval/network.h"
#include "patterns/eval/text_set.h"
#include "patterns/eval/value_set.h"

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
    compiler->rule->reads_previous |= compiler->has_no_match;
    *call = (struct expr){.kind = EXPR_PREVIOUS,
                          .op = compiler->has_no_match,
                          .field = field,
                          .slot = field->slot,
                          .span = call->span,
                          .depth = 1,
                          .reads_match = true};
}

static void report_unknown_function(const struct compiler *compiler, const struct expr *call) {

    static const char *const others[] = {"prev", "count", "first", "last",     "sum",
                                         "avg",  "min",   "max",   "distinct", "values"};
    const char *name = call->value.text;
    struct span span = {call->span.offset, call->value.size};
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

static void resolve_range(const struct compiler *compiler, struct expr *range) {
    if (range->kind != EXPR_CONSTANT) return;
    struct network *network = arena_alloc(compiler->rule->arena, sizeof *network);
    range->network = network;
    if (range->value.type == VALUE_STRING && network_parse(value_text(range->value), network)) return;
    compiler_fail(compiler, range->span,
                  "this is not an address range\nwrite \"10.0.0.0/8\" or \"2001:db8::/32\"");
}

static void resolve_ranges(const struct compiler *compiler, struct expr *call) {
    for (uint32_t i = 1; i < call->count; i++) {
        struct expr *ranges = call->operands[i];
        resolve_range(compiler, ranges);
        for (uint32_t j = 0; ranges->kind == EXPR_LIST && j < ranges->count; j++) {
            if (!expr_is_null(ranges->operands[j])) resolve_range(compiler, ranges->operands[j]);
        }
        struct text_set *texts = index_list(compiler, ranges);
        if (texts) text_set_index_ranges(texts);
    }
}

static void resolve_zone(const struct compiler *compiler, struct expr *zone) {
    struct time_style style = {0};
    struct error err;
    if (zone->kind != EXPR_CONSTANT) return;
    if (!time_style_set_zone(&style, compiler->rule->arena,
                             zone->value.type == VALUE_STRING ? zone->value.text : "?", &err))
        compiler_fail(compiler, zone->span, "%s", err.message);
    zone->zone = style.zone;
}

static void resolve_over_array(const struct compiler *compiler, struct expr *call) {
    struct compiler inner = *compiler;
    inner.has_element = true;
    resolve(compiler, call->operands[0]);
    resolve(&inner, call->operands[1]);
    call->reads_match = call->operands[0]->reads_match || call->operands[1]->reads_match;
}

static void resolve_function(const struct compiler *compiler, struct expr *call) {
    const char *name = call->value.text;
    const struct function *function = function_named(name);
    if (!function) {
        report_unknown_function(compiler, call);
    } else if (call->count < function->arguments_min || call->count > function->arguments_max || call->op ||
               (strcmp(name, "full") == 0 && !compiler->rule->ir->window)) {
        compiler_fail(compiler, call->span, "wrong arguments for %s()\nwrite %s", name, function->usage);
    } else if (strcmp(name, "any") == 0 || strcmp(name, "all") == 0) {
        call->function = function;
        resolve_over_array(compiler, call);
    } else {
        call->function = function;
        call->reads_match = strcmp(name, "full") == 0;
        if (call->count == 2 && (strcmp(name, "hour") == 0 || strcmp(name, "weekday") == 0))
            resolve_zone(compiler, call->operands[1]);
        resolve_operands(compiler, call, strcmp(name, "extract") == 0);
        if (strcmp(name, "cidr") == 0) resolve_ranges(compiler, call);
    }
}

static void resolve_call(const struct compiler *compiler, struct expr *call) {
    struct text name = value_text(call->value);
    enum aggregate_kind kind = AGGREGATE_TIME;
    if (aggregate_named(name, &kind) && call->count == 1 && !call->op &&
        call->operands[0]->kind == EXPR_STEP && !call->operands[0]->count) {
        become_aggregate(compiler, call, call->operands[0], kind);
    } else if (kind != AGGREGATE_TIME) {
        resolve_operands(compiler, call, false);
        become_window_aggregate(compiler, call, kind);
    } else if (text_is(name, "prev")) {
        become_previous(compiler, call);
    } else {
        resolve_function(compiler, call);
    }
}

/* Within its rule, a step hides a param of its name. */
static void resolve_name(const struct compiler *compiler, struct expr *expr) {
    const struct rule_ir *ir = compiler->rule->ir;
    for (size_t i = 0; i < ir->step_count && !expr->count; i++) {
        if (strcmp(ir->steps[i]->name, expr->value.text) != 0) continue;
        become_aggregate(compiler, expr, expr, AGGREGATE_LAST);
        return;
    }
    resolve_operands(compiler, expr, false);
    bind_variable(compiler, expr);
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

static void index_items(const struct compiler *compiler, struct expr *in) {
    struct value_set *set = value_set_new(compiler->rule->arena);
    for (uint32_t i = 1; i < in->count; i++) {
        if (in->operands[i]->kind != EXPR_CONSTANT || !value_set_add(set, in->operands[i]->value)) return;
    }
    value_set_sort(set);
    in->set = set;
}

static bool is_written_as_text(const struct expr *expr) {
    return expr->kind == EXPR_JOIN || expr->kind == EXPR_TEMPLATE ||
           (expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_STRING);
}

/* What follows from the operands' kinds. */
static void settle_operator(const struct compiler *compiler, struct expr *expr) {
    if (expr->kind == EXPR_MEMBER) check_set(compiler, expr->operands[1]);
    if (expr->kind == EXPR_IN) index_items(compiler, expr);
    if (expr->kind == EXPR_ARITHMETIC && expr->op == '+' &&
        (is_written_as_text(expr->operands[0]) || is_written_as_text(expr->operands[1])))
        expr->kind = EXPR_JOIN;
    bool is_search =
        expr->kind == EXPR_CONTAINS || expr->kind == EXPR_STARTS_WITH || expr->kind == EXPR_ENDS_WITH;
    struct text_set *texts = is_search ? index_list(compiler, expr->operands[1]) : NULL;
    if (texts) text_set_index_parts(texts);
}

/* Makes a field that has the name of a part of the key coalesce(FIELD, PART). */
static void fall_back_on_key(const struct compiler *compiler, struct expr *expr) {
    const struct rule_ir *ir = compiler->rule->ir;
    for (const struct named_expr *key = ir->keys; key < ir->keys + ir->key_count; key++) {
        if (strcmp(key->name, expr->field->spelling) != 0 ||
            (key->expr->kind == EXPR_FIELD && key->expr->field == expr->field))
            continue;
        struct arena *arena = compiler->rule->arena;
        struct expr *field = arena_copy(arena, expr, sizeof *expr);
        *expr = *expr_new(arena, EXPR_CALL, field->span);
        expr->function = function_named("coalesce");
        expr->value = value_of_text(VALUE_STRING, text_of(expr->function->name));
        expr_add_operand(arena, expr, field);
        expr_add_operand(arena, expr, key->expr);
        return;
    }
}

/* In a checkpoint, what looks like a hole may have been meant as plain text. */
static void resolve_holes(const struct compiler *compiler, struct expr *expr) {
    struct diagnostics unheard = {0};
    struct compiler trial = *compiler;
    if (expr->value.type == VALUE_STRING) trial.diagnostics = &unheard;
    resolve_operands(&trial, expr, false);
    if (unheard.errors)
        *expr = (struct expr){.kind = EXPR_CONSTANT, .value = expr->value, .span = expr->span, .depth = 1};
    diagnostics_fini(&unheard);
}

static void resolve(const struct compiler *compiler, struct expr *expr) {
    switch (expr->kind) {
    case EXPR_FIELD:
        if (compiler->has_element && strcmp(expr->field->segments->name, "it") == 0)
            expr->kind = EXPR_ELEMENT;
        break;
    case EXPR_STEP: resolve_name(compiler, expr); break;
    case EXPR_CALL: resolve_call(compiler, expr); break;
    case EXPR_TEMPLATE: resolve_holes(compiler, expr); break;
    case EXPR_REGEX:
        compiler_fail(compiler, expr->span, "a regex is not a value\nwrite FIELD matches /regex/");
        break;
    default: resolve_operands(compiler, expr, expr->kind == EXPR_MATCHES);
    }
    if (expr->kind == EXPR_FIELD || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_AGGREGATE)
        field_list_add(compiler->rule, &compiler->rule->named, expr->field);
    if (expr->kind == EXPR_FIELD && compiler->has_key_names) fall_back_on_key(compiler, expr);
    settle_operator(compiler, expr);
}

static void resolve_if_present(const struct compiler *compiler, struct expr *expr) {
    if (expr) resolve(compiler, expr);
}

static void note_match(void *found, const struct expr *expr) {
    *(bool *)found |= expr->kind == EXPR_AGGREGATE || (expr->kind == EXPR_PREVIOUS && !expr->op);
}

static void note_window(void *found, const struct expr *expr) {
    *(bool *)found |=
        expr->kind == EXPR_WINDOW || (expr->kind == EXPR_CALL && !expr->count && expr->reads_match);
}

static void resolve_before_matching(const struct compiler *compiler, struct expr *expr, const char *clause) {
    bool reads_match = false;
    resolve_if_present(compiler, expr);
    expr_visit(expr, note_match, &reads_match);
    if (!strstr(clause, "when")) expr_visit(expr, note_window, &reads_match);
    if (reads_match) {
        compiler_fail(compiler, expr->span,
                      "a `%s` sees only the current event\nmove the part that looks at other events into a "
                      "step's `where`",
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
    const struct rule_ir *ir = compiler->rule->ir;
    resolve_before_matching(compiler, ir->filter, "filter");
    for (size_t i = 0; i < ir->key_count; i++) resolve_before_matching(compiler, ir->keys[i].expr, "key");
    if (ir->pattern) resolve_element(compiler, ir->pattern);
    resolve_if_present(compiler, ir->unless);
    struct compiler inner = *compiler;
    compiler = &inner;
    inner.has_no_match = true;
    resolve_before_matching(compiler, ir->when, "when");
    resolve_before_matching(compiler, ir->resolve_when, "resolve when");
    inner.has_no_match = !ir->pattern;
    inner.has_key_names = true;
    for (size_t i = 0; i < ir->action_count; i++) resolve_if_present(compiler, ir->actions[i].value);
    resolve_template(compiler, ir->alert);
    resolve_template(compiler, ir->timeout_alert);
    for (size_t i = 0; i < ir->field_count; i++) resolve(compiler, ir->fields[i].expr);
}
