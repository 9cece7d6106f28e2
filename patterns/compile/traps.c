/* Warns of what is allowed, but rarely meant. */
#include "patterns/compile/compiler.h"
#include "patterns/expr/evaluate.h"
#include "patterns/expr/functions.h"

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
    bool passes_null =
        expr->kind == EXPR_ARITHMETIC || (expr->kind == EXPR_CALL && expr->function->arguments_max <= 2);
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
        expr->kind == EXPR_IN                                                                       ? 1
        : expr->kind == EXPR_COMPARE || (expr->kind >= EXPR_CONTAINS && expr->kind <= EXPR_MATCHES) ? 2
                                                                                                    : 0;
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
    if (loop->greedy.size && ends_pattern(loop)) {
        diagnose_warning(compiler->diagnostics, source, loop->greedy,
                         "a final loop completes as soon as it may, greedy or not\nto take the whole run, "
                         "follow it with the step that ends it, or with `then not more where ... gap 1m`");
    }
    if (loop->link == LINK_NEXT && !loop->consecutive.size && !loop->combinations.size) {
        diagnose_warning(compiler->diagnostics, source, loop->quantifier_span,
                         "`next` holds only for this loop's first round; other events may come between the "
                         "later ones\nadd `consecutive` to allow none");
    }
    if (loop->combinations.size && !starts_narrowly(loop)) {
        diagnose_warning(compiler->diagnostics, source, loop->combinations,
                         "`combinations` on so wide a condition doubles the partial matches with nearly "
                         "every event\nnarrow the `where` to particular values, or remove `combinations`");
    }
}

/* ---- Times and durations beside what can be neither. */

/* VALUE_NULL where it is not known. Whatever an event's field holds counts as a string. */
static enum value_type type_of(const struct expr *expr) {
    switch (expr->kind) {
    case EXPR_CONSTANT: return expr->value.type;
    case EXPR_VARIABLE: return expr->variable->type;
    case EXPR_WINDOW:
    case EXPR_ELEMENT: return VALUE_NULL;
    case EXPR_CALL: return expr->function->result;
    case EXPR_AGGREGATE: return expr->op == AGGREGATE_TIME ? VALUE_TIME : VALUE_STRING;
    case EXPR_FIELD:
    case EXPR_PREVIOUS: return VALUE_STRING;
    case EXPR_ARITHMETIC: {
        bool between_times = expr->op == '-' && type_of(expr->operands[1]) == VALUE_TIME;
        return between_times ? VALUE_DURATION : VALUE_NULL;
    }
    default: return VALUE_BOOL;
    }
}

static void warn_of_types(const struct compiler *compiler, const struct expr *expr) {
    if (!expr) return;
    for (uint32_t i = 0; i < expr->count; i++) warn_of_types(compiler, expr->operands[i]);
    if (expr->kind != EXPR_COMPARE &&
        !(expr->kind == EXPR_ARITHMETIC && (expr->op == '+' || expr->op == '-')))
        return;
    for (int side = 0; side < 2; side++) {
        enum value_type one = type_of(expr->operands[side]), other = type_of(expr->operands[!side]);
        if (other == VALUE_NULL || other == VALUE_TIME || other == VALUE_DURATION) continue;
        if (one == VALUE_TIME) {
            diagnose_warning(compiler->diagnostics, compiler->rule->source, expr->operands[!side]->span,
                             "this is not a time, but stands beside one\nread it with parse_time(), or write "
                             "a duration such as 5s");
        } else if (one == VALUE_DURATION) {
            diagnose_warning(compiler->diagnostics, compiler->rule->source, expr->operands[!side]->span,
                             "this is not a duration, but stands beside one\ngive it a unit, as in 5s or "
                             "FIELD * 1ms, or use seconds() on the duration");
        }
    }
}

static void warn_of_element(const struct compiler *compiler, const struct element *element) {
    if (element_is_loop(element)) warn_of_loop(compiler, element);
    warn_if_never_starts(compiler, element);
    warn_of_types(compiler, element->where);
    warn_of_types(compiler, element->until);
    for (const struct element *child = element->first_child; child; child = child->next)
        warn_of_element(compiler, child);
}

void warn_of_traps(const struct compiler *compiler) {
    const struct rule_syntax *syntax = compiler->rule->syntax;
    if (syntax->pattern) warn_of_element(compiler, syntax->pattern);
    warn_of_types(compiler, syntax->when);
    warn_of_types(compiler, syntax->filter);
    warn_of_types(compiler, syntax->unless);
}
