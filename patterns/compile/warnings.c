/* Warns of what is allowed, but is likely a mistake. */
#include <math.h>

#include "patterns/compile/compiler.h"
#include "patterns/compile/ruleset.h"
#include "patterns/eval/functions.h"
#include "patterns/nfa/search_plan.h"

/* ---- What a step's condition gives before the step has taken an event. */

/* Whether the value is the same for every first event of the step. */
static bool fixed_at_first(const struct expr *expr, const struct element *step) {
    if (expr->kind == EXPR_AGGREGATE) return expr->step == step->step;
    if (expr->kind == EXPR_PREVIOUS) return step->step == 0;
    if (expr->kind == EXPR_FIELD || expr->kind == EXPR_VARIABLE || expr->kind == EXPR_WINDOW ||
        expr->kind == EXPR_ELEMENT || (expr->kind == EXPR_CALL && !expr->count))
        return false;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (!fixed_at_first(expr->operands[i], step)) return false;
    }
    return true;
}

/* The part that is null at the step's first event and makes the whole null, if there is one. */
static const struct expr *null_at_first(struct evaluator *blank, const struct expr *expr,
                                        const struct element *step) {
    if (expr->kind == EXPR_REGEX || !expr->reads_match) return NULL;
    bool passes_null = expr->kind == EXPR_ARITHMETIC || expr->kind == EXPR_JOIN ||
                       (expr->kind == EXPR_CALL && expr->function->arguments_max <= 2);
    for (uint32_t i = 0; passes_null && i < expr->count; i++) {
        const struct expr *cause = null_at_first(blank, expr->operands[i], step);
        if (cause) return cause;
    }
    return fixed_at_first(expr, step) && evaluate(blank, expr).type == VALUE_NULL ? expr : NULL;
}

/* The part that keeps the condition from holding for the step's first event, if there is one. */
static const struct expr *blocks_first(struct evaluator *blank, const struct expr *expr,
                                       const struct element *step) {
    const struct expr *cause = NULL;
    if (!expr->reads_match) return NULL;
    if (expr->kind == EXPR_AND || expr->kind == EXPR_OR) {
        for (uint32_t i = 0; i < expr->count; i++) {
            cause = blocks_first(blank, expr->operands[i], step);
            if ((cause != NULL) == (expr->kind == EXPR_AND)) break;
        }
        return cause;
    }
    uint32_t compared =
        expr->kind == EXPR_COMPARE || (expr->kind >= EXPR_CONTAINS && expr->kind <= EXPR_MATCHES)
            ? 2
            : expr->kind == EXPR_IN;
    for (uint32_t i = 1; i < expr->count && expr->kind == EXPR_IN; i++)
        compared &= !expr_is_null(expr->operands[i]);
    for (uint32_t i = 0; i < compared && !cause; i++) cause = null_at_first(blank, expr->operands[i], step);
    if (cause) return cause;
    return fixed_at_first(expr, step) && !evaluate_condition(blank, expr) ? expr : NULL;
}

static void warn_if_never_starts(const struct compiler *compiler, const struct element *step) {
    if (!step->where || !step->where->reads_match ||
        (step->step == 0 && step->parent->kind == ELEMENT_ALL_OF))
        return;
    struct evaluator blank;
    evaluator_init(&blank);
    const struct expr *cause = blocks_first(&blank, step->where, step);
    evaluator_fini(&blank);
    if (!cause) return;
    diagnose_warning(compiler->diagnostics, compiler->rule->source, cause->span,
                     "`%s` can never start: it has no earlier event to compare its first one with, and a "
                     "comparison with null is false\nlet the first one in: count($%s) == 0 or ...",
                     step->name, step->name);
}

/* ---- Loops. */

/* Whether the condition picks out particular values, as opposed to a range of them or all but a few. */
static bool is_narrow(const struct expr *expr) {
    if (expr->kind == EXPR_AND || expr->kind == EXPR_OR) {
        for (uint32_t i = 0; i < expr->count; i++) {
            if (is_narrow(expr->operands[i]) == (expr->kind == EXPR_AND)) return expr->kind == EXPR_AND;
        }
        return expr->kind == EXPR_OR;
    }
    if (expr->kind == EXPR_COMPARE) return expr->op == ORDER_EQUAL;
    if (expr->kind == EXPR_IN) return !expr->op;
    return expr->kind != EXPR_NOT && expr->kind != EXPR_CONSTANT;
}

static bool starts_narrowly(const struct element *element) {
    while (element->first_child) element = element->first_child;
    return element->where && is_narrow(element->where);
}

static bool ends_pattern(const struct element *element) {
    for (const struct element *later = element->next; later; later = later->next) {
        if (!element_is_optional(later)) return false;
    }
    return !element->parent || ends_pattern(element->parent);
}

static void warn_of_loop(const struct compiler *compiler, const struct element *loop) {
    const struct source *source = compiler->rule->source;
    if (loop->is_greedy && ends_pattern(loop)) {
        diagnose_warning(compiler->diagnostics, source, loop->greedy,
                         "a final loop completes as soon as it may, greedy or not\nto take the whole run, "
                         "follow it with the step that ends it, or with `then not more where ... gap 1m`");
    }
    if (loop->link == LINK_NEXT && loop->round_link == LINK_THEN) {
        diagnose_warning(compiler->diagnostics, source, loop->quantifier_span,
                         "`next` holds only for this loop's first round; other events may come between the "
                         "later ones\nadd `consecutive` to allow none");
    }
    if (loop->round_link == LINK_THEN_ANY && !starts_narrowly(loop)) {
        diagnose_warning(compiler->diagnostics, source, loop->round_link_span,
                         "`combinations` on so wide a condition doubles the partial matches with nearly "
                         "every event\nnarrow the `where` to particular values, or remove `combinations`");
    }
}

/* ---- Patterns whose work on one key grows faster than its events, and so can reach the budget. */

/* With no more than these, a loop stays within the default budget. */
enum { ROUNDS_HARMLESS_MAX = 1000, DIVISIONS_HARMLESS_MAX = 1000, RECALLED_ROUNDS_HARMLESS_MAX = 50 };

/* An event then extends only the few partial matches that wait for its value. */
static bool waits_on_equality(const struct rule *rule, const struct element *element) {
    while (element->first_child) element = element->first_child;
    return rule->steps[element->step].lookup.equality_count;
}

static bool is_long_loop(const struct element *element) {
    return element->round_link == LINK_THEN &&
           (ends_pattern(element) ? element->rounds_min : element->rounds_max) > ROUNDS_HARMLESS_MAX;
}

/* True if it has warned, or warn_of_loop() has. */
static bool warn_if_multiplies(const struct compiler *compiler, const struct element *element) {
    const struct rule *rule = compiler->rule;
    if (waits_on_equality(rule, element)) return false;
    if (element->round_link == LINK_THEN_ANY) {
        if (starts_narrowly(element))
            diagnose_warning(
                compiler->diagnostics, rule->source, element->round_link_span,
                "`combinations` multiplies the partial matches with each event that fits, so a burst "
                "can overload a key, which then loses its matches\nremove `combinations`, or tie "
                "the loop to an earlier step: id == $a.id");
        return true;
    }
    if (element->link == LINK_THEN_ANY && (element->rounds_min > 1 || !ends_pattern(element))) {
        diagnose_warning(
            compiler->diagnostics, rule->source, element->link_span,
            "`then any` makes a partial match for each pair of events, so a burst can overload a key, "
            "which then loses its matches\nwrite `then`, or tie the step to an earlier one: id == $a.id");
        return true;
    }
    const char *obstacle =
        is_long_loop(element) && !rule->automaton.has_lazy_loop ? search_obstacle(rule) : NULL;
    if (obstacle)
        diagnose_warning(
            compiler->diagnostics, rule->source, element->quantifier_span,
            "each partial match must take this loop's events for itself, because %s; so a burst can "
            "overload a key, which then loses its matches\nchange that, or give the loop a small maximum, as "
            "in {2,20}",
            obstacle);
    if (obstacle || !rule->walks_trails || !rule->search || ends_pattern(element) ||
        element->rounds_max == ROUNDS_UNLIMITED ||
        element->rounds_max - element->rounds_min <= RECALLED_ROUNDS_HARMLESS_MAX)
        return obstacle;
    diagnose_warning(
        compiler->diagnostics, rule->source, element->quantifier_span,
        "with a maximum, `distinct` and `values` are computed anew for each start and each length of this "
        "loop, "
        "so a burst can overload a key, which then loses its matches\nremove the maximum, or make it small");
    return true;
}

/* In about how many ways the elements from this one on can divide the events after one start. */
static double count_divisions(const struct rule *rule, const struct element *element) {
    double count = 1;
    for (; element; element = element->next) {
        if (element->round_link != LINK_THEN || waits_on_equality(rule, element) ||
            (!element->first_child && ends_pattern(element)))
            continue;
        double each_round = count_divisions(rule, element->first_child);
        count *= pow(each_round, element->rounds_max) * (element->rounds_max - element->rounds_min + 1.0);
    }
    return count;
}

static bool warn_of_first_that_multiplies(const struct compiler *compiler, const struct element *element) {
    for (; element; element = element->next) {
        if (warn_if_multiplies(compiler, element) ||
            warn_of_first_that_multiplies(compiler, element->first_child))
            return true;
    }
    return false;
}

void warn_of_overload(const struct compiler *compiler) {
    const struct rule *rule = compiler->rule;
    if (warn_of_first_that_multiplies(compiler, rule->ir->pattern) || rule->automaton.has_lazy_loop) return;
    const char *obstacle = search_obstacle(rule);
    if (obstacle && count_divisions(rule, rule->ir->pattern) > DIVISIONS_HARMLESS_MAX)
        diagnose_warning(
            compiler->diagnostics, rule->source, rule->ir->pattern->span,
            "the loops can divide the same events in very many ways, and each is a partial match of its own, "
            "because %s; so even a short burst can overload a key, which then loses its matches\ngive the "
            "loops "
            "fixed counts, or make them `consecutive`",
            obstacle);
}

/* ---- The hour of an event, in a condition that is judged long after it. */

/* 1 if it can only rise as events leave the window, -1 if it can only fall, 0 if it stays, and 2 otherwise. A
 * condition rises to true. Amounts are taken not to be negative. */
static int drift_of(const struct expr *expr) {
    if (expr->kind == EXPR_WINDOW) {
        bool falls = expr->op == AGGREGATE_COUNT || expr->op == AGGREGATE_SUM || expr->op == AGGREGATE_MAX ||
                     expr->op == AGGREGATE_DISTINCT;
        return falls ? -1 : expr->op == AGGREGATE_MIN ? 1 : 2;
    }
    if (expr->kind == EXPR_CALL && !expr->count)
        return expr->reads_match ? 1 : expr_is_call(expr, "now") ? 2 : 0;
    bool is_ordering = expr->kind == EXPR_COMPARE && !op_is_equality(expr->op);
    bool keeps_sense = is_ordering || (expr->kind >= EXPR_OR && expr->kind <= EXPR_NOT);
    int drift = 0;
    for (uint32_t i = 0; i < expr->count; i++) {
        int part = drift_of(expr->operands[i]);
        bool reverses = expr->kind == EXPR_NOT || (is_ordering && (expr->op & ORDER_LESS ? i == 0 : i == 1));
        if (part && (part == 2 || !keeps_sense)) return 2;
        if (reverses) part = -part;
        if (part && drift == -part) return 2;
        if (part) drift = part;
    }
    return drift;
}

static void warn_of_event_hours(const struct compiler *compiler, const struct expr *expr) {
    if ((expr_is_call(expr, "hour") || expr_is_call(expr, "weekday")) &&
        expr_is_call(expr->operands[0], "time"))
        diagnose_warning(
            compiler->diagnostics, compiler->rule->source, expr->span,
            "time() is that of the key's last event, but this condition can come true long after it, as "
            "events leave the window\nwrite %s(now())",
            expr->function->name);
    for (uint32_t i = 0; i < expr->count && expr->kind != EXPR_WINDOW; i++)
        warn_of_event_hours(compiler, expr->operands[i]);
}

static bool is_now(const struct expr *expr) {
    return expr_is_call(expr, "now");
}

static bool is_time(const struct expr *expr) {
    return expr_is_call(expr, "time");
}

static void warn_of_waiting(void *context, const struct expr *expr) {
    const struct compiler *compiler = context;
    if (expr->kind == EXPR_COMPARE && expr_find(expr, is_now) && expr_find(expr, is_time))
        diagnose_warning(
            compiler->diagnostics, compiler->rule->source, expr->span,
            "this is judged only when an event enters or leaves the window, and not as time passes\nto wait "
            "for silence, write `window 5m when count() == 0`; to wait on a condition, `when ... for 5m`");
}

/* ---- The name of a part of the key, where it is only a field's. */

static void note_field(void *field, const struct expr *expr) {
    if (expr->field == *(const struct field **)field) *(const struct field **)field = NULL;
}

static void warn_of_key_name(void *context, const struct expr *expr) {
    const struct compiler *compiler = context;
    const struct rule_ir *ir = compiler->rule->ir;
    for (size_t i = 0; i < ir->key_count && expr->kind == EXPR_FIELD; i++) {
        const struct field *unread = expr->field;
        if (strcmp(ir->keys[i].name, unread->spelling) != 0) continue;
        expr_visit(ir->keys[i].expr, note_field, &unread);
        struct text written = text_head(source_slice(compiler->rule->source, ir->keys[i].expr->span), 80);
        if (unread)
            diagnose_warning(compiler->diagnostics, compiler->rule->source, expr->span,
                             "in a condition, `%s` is a field of the event, and not the part of the key\nfor "
                             "that part, write %.*s",
                             unread->spelling, (int)written.size, written.data);
    }
}

static void warn_of_elements(const struct compiler *compiler, const struct element *element) {
    for (; element; element = element->next) {
        if (element_is_loop(element)) warn_of_loop(compiler, element);
        warn_if_never_starts(compiler, element);
        expr_visit(element->where, warn_of_key_name, (void *)compiler);
        expr_visit(element->until, warn_of_key_name, (void *)compiler);
        warn_of_elements(compiler, element->first_child);
    }
}

void warn_of_likely_mistakes(struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    warn_of_elements(compiler, ir->pattern);
    const struct expr *conditions[] = {ir->filter, ir->unless, ir->when, ir->resolve_when};
    for (size_t i = 0; i < COUNT_OF(conditions); i++) expr_visit(conditions[i], warn_of_key_name, compiler);
    expr_visit(ir->when, warn_of_waiting, compiler);
    expr_visit(ir->resolve_when, warn_of_waiting, compiler);
    if (ir->when && ir->window && drift_of(ir->when) > 0) warn_of_event_hours(compiler, ir->when);
}

/* ---- What a new version of a rule cannot take over from the one that runs. */

static void add_item(struct buffer *list, const char *item) {
    buffer_printf(list, "%s%s", list->size ? "; " : "", item);
}

void warn_of_empty_start(struct diagnostics *diagnostics, const struct rule *old, const struct rule *new,
                         bool drops) {
    const struct rule_ir *before = old->ir, *after = new->ir;
    bool inherits = !drops && old->input_version == new->input_version;
    struct buffer list = {0};
    if (after->window && (!inherits || !before->window)) {
        add_item(&list, "its window");
    } else if (after->window > before->window) {
        add_item(&list, "the part of its window that is older than ");
        duration_format(&list, before->window);
    }
    if (after->suppress && before->suppress && !inherits) add_item(&list, "its suppression");
    if (new->reads_previous && (!inherits || !old->reads_previous)) add_item(&list, "prev()");
    if (after->resolves && before->resolves && !inherits)
        add_item(&list, "its incidents (the open ones are resolved as `changed`)");
    if (list.size)
        diagnose_warning(diagnostics, new->source, after->name_span,
                         "in the new version of `%s`, this starts empty: %s\n%s", after->name,
                         buffer_string(&list),
                         drops      ? "the update drops the old version's state"
                         : inherits ? "the old version kept no more than that"
                                    : "it has another `from`, `filter` or `key`");
    buffer_fini(&list);
}
