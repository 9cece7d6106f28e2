#include "patterns/route/predicate.h"

#include <math.h>

#include "base/regex/regex.h"
#include "base/value/number.h"
#include "patterns/eval/functions.h"

/* Every update indexes each term anew, so longer lists are left to the evaluator's search. */
enum { TERMS_MAX = 128 };

struct collector {
    struct term terms[TERMS_MAX];
    uint32_t count;
    bool is_exact;
};

/* Such a constant compares with any number just as it does with that number's rank. */
static bool is_plain_number(struct value value) {
    return value_is_number(value) && value.type != VALUE_DECIMAL && fabs(number_real(value)) < 1e15 &&
           decimal_of(value, &(struct decimal){0});
}

static bool add_term(struct collector *collector, struct term term) {
    if (collector->count == TERMS_MAX) return false;
    collector->terms[collector->count++] = term;
    return true;
}

/* The longest stretch of a text that only ASCII can have been changed into. `lower` makes i and k of other
 * characters too, and `upper` I and S. */
static struct text longest_plain_stretch(struct text text) {
    struct text longest = {text.data, 0};
    for (size_t start = 0, at = 0; at < text.size; at++) {
        if ((unsigned char)text.data[at] >= 0x80 || strchr("ikIS", text.data[at])) start = at + 1;
        if (at + 1 - start > longest.size) longest = (struct text){text.data + start, at + 1 - start};
    }
    return longest;
}

static bool changes_case(const struct expr *expr) {
    return expr->kind == EXPR_CALL &&
           (expr->function == function_named("lower") || expr->function == function_named("upper"));
}

/* The subject is a field, or a field in one case. */
static bool add_substring(struct collector *collector, const struct expr *subject, struct text text,
                          bool caseless) {
    if (changes_case(subject)) {
        collector->is_exact = false;
        return add_substring(collector, subject->operands[0], longest_plain_stretch(text), true);
    }
    return subject->kind == EXPR_FIELD && text.size >= SUBSTRING_BYTES_MIN &&
           add_term(collector, (struct term){TERM_SUBSTRING, caseless, subject->slot, .text = text});
}

/* A string that spells a number equals that number too, but not its other spellings. */
static bool add_equality(struct collector *collector, const struct expr *field, const struct expr *constant) {
    if (constant->kind != EXPR_CONSTANT) return false;
    struct value value = constant->value;
    if (changes_case(field))
        return value.type == VALUE_STRING && !truth_from(&value) && !number_from(&value) &&
               add_substring(collector, field, value_text(value), true);
    if (field->kind != EXPR_FIELD) return false;
    if (value.type == VALUE_STRING) {
        struct text text = value_text(value);
        if (truth_from(&value)) return false;
        if (!number_from(&value))
            return add_term(collector, (struct term){TERM_TEXT, .slot = field->slot, .text = text});
        collector->is_exact = false;
    }
    return is_plain_number(value) &&
           add_term(collector, (struct term){TERM_NUMBER, .slot = field->slot, .number = number_real(value)});
}

static bool add_text_search(struct collector *collector, const struct expr *expr) {
    bool is_list = expr->operands[1]->kind == EXPR_LIST;
    uint32_t count = is_list ? expr->operands[1]->count : 1;
    collector->is_exact &= expr->kind == EXPR_CONTAINS;
    for (uint32_t i = 0; i < count; i++) {
        const struct expr *part = is_list ? expr->operands[1]->operands[i] : expr->operands[1];
        if (part->kind != EXPR_CONSTANT || part->value.type != VALUE_STRING ||
            !add_substring(collector, expr->operands[0], value_text(part->value), false))
            return false;
    }
    return count > 0;
}

static bool add_literals(struct collector *collector, const struct expr *field,
                         const struct literals *literals) {
    collector->is_exact = false;
    for (size_t i = 0; literals && i < literals->count; i++) {
        if (changes_case(field) || !add_substring(collector, field, literals->items[i], true)) return false;
    }
    return literals;
}

/* Adds terms of which one holds if the condition does. On failure, some may have been added. */
static bool add_terms(struct collector *collector, const struct expr *expr) {
    struct expr *const *operands = expr->operands;
    uint32_t before = collector->count;
    switch (expr->kind) {
    case EXPR_COMPARE:
        return expr->op == ORDER_EQUAL && (add_equality(collector, operands[0], operands[1]) ||
                                           add_equality(collector, operands[1], operands[0]));
    case EXPR_IN:
        for (uint32_t i = 1; i < expr->count; i++) {
            if (expr->op || !add_equality(collector, operands[0], operands[i])) return false;
        }
        return expr->count > 1;
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH: return add_text_search(collector, expr);
    case EXPR_MATCHES: return add_literals(collector, operands[0], regex_literals(operands[1]->regex));
    case EXPR_OR:
        for (uint32_t i = 0; i < expr->count; i++) {
            if (!add_terms(collector, operands[i])) return false;
        }
        return true;
    case EXPR_AND:
        collector->is_exact = false;
        for (uint32_t i = 0; i < expr->count; i++) {
            collector->count = before;
            if (add_terms(collector, operands[i])) return true;
        }
        return false;
    default: return false;
    }
}

static bool is_ordering(const struct expr *expr) {
    return expr->kind == EXPR_COMPARE && !op_is_equality(expr->op);
}

static bool add_interval(struct collector *collector, const struct expr *expr) {
    if (!is_ordering(expr)) return false;
    bool mirrored = expr->operands[0]->kind == EXPR_CONSTANT;
    const struct expr *field = expr->operands[mirrored], *constant = expr->operands[!mirrored];
    if (field->kind != EXPR_FIELD || constant->kind != EXPR_CONSTANT || !is_plain_number(constant->value))
        return false;
    double bound = number_real(constant->value), above = nextafter(bound, INFINITY);
    bool included = expr->op & ORDER_EQUAL, is_upper = expr->op & (mirrored ? ORDER_GREATER : ORDER_LESS);
    struct interval interval = is_upper ? (struct interval){-INFINITY, included ? above : bound}
                                        : (struct interval){included ? bound : above, INFINITY};
    return add_term(collector, (struct term){TERM_INTERVAL, .slot = field->slot, .interval = interval});
}

/* Whether the evaluator may find that an operand is no number, no truth value or no address range. */
static bool may_warn(const struct expr *expr) {
    if (expr->kind == EXPR_CALL)
        return expr->count && (expr->function->decide || !(expr->function->takes_first & TYPE_TEXT));
    for (uint32_t i = 0; i < expr->count; i++) {
        const struct expr *operand = expr->operands[i];
        if (expr->kind == EXPR_COMPARE
                ? operand->kind == EXPR_CONSTANT && operand->value.type == VALUE_BOOL
                : expr->kind >= EXPR_OR && expr->kind <= EXPR_NOT && operand->kind == EXPR_FIELD)
            return true;
    }
    return expr->kind == EXPR_ARITHMETIC || is_ordering(expr);
}

static void add_cost(void *context, const struct expr *expr) {
    struct predicate *predicate = context;
    predicate->may_warn |= may_warn(expr);
    switch (expr->kind) {
    case EXPR_CONSTANT:
    case EXPR_LIST:
    case EXPR_FIELD: break;
    case EXPR_REGEX: predicate->cost += regex_is_anchored(expr->regex) ? COST_COMPARE : COST_REGEX; break;
    case EXPR_IN: predicate->cost += COST_LOOK_UP; break;
    case EXPR_CALL:
    case EXPR_MEMBER:
    case EXPR_CONTAINS: predicate->cost += COST_SCAN; break;
    default: predicate->cost += COST_COMPARE;
    }
}

static void make_room(struct arena *arena, struct searches *searches, uint32_t slot) {
    for (; searches->slot_count <= slot; searches->slot_count++)
        searches->by_slot =
            arena_extend(arena, searches->by_slot, searches->slot_count, sizeof(struct substrings *));
}

static struct terms *keep_terms(struct arena *arena, struct collector *collector, struct searches *searches) {
    for (uint32_t i = 0; i < collector->count; i++) {
        struct term *term = &collector->terms[i];
        make_room(arena, searches, term->slot);
        if (term->kind != TERM_SUBSTRING) continue;
        struct substrings **substrings = &searches->by_slot[term->slot];
        if (!*substrings) *substrings = substrings_new(arena);
        term->substring = substrings_add(*substrings, term->text, term->caseless);
    }
    struct terms *terms = arena_alloc(arena, sizeof *terms);
    terms->items = arena_copy(arena, collector->terms, collector->count * sizeof *collector->terms);
    terms->count = collector->count;
    return terms;
}

/* NULL unless it is a bare field, or compares one with `true` or `false`. */
static const struct expr *flag_of(const struct expr *expr) {
    if (expr->kind == EXPR_COMPARE && expr->op == ORDER_EQUAL && expr->operands[1]->kind == EXPR_CONSTANT &&
        expr->operands[1]->value.type == VALUE_BOOL)
        expr = expr->operands[0];
    return expr->kind == EXPR_FIELD ? expr : NULL;
}

static bool are_of_one_slot(const struct terms *terms) {
    for (uint32_t i = 1; i < terms->count; i++) {
        if (terms->items[i].slot != terms->items->slot) return false;
    }
    return terms->count;
}

struct predicate predicate_of(struct arena *arena, const struct expr *expr, struct searches *searches) {
    struct predicate predicate = {.expr = expr, .may_warn = expr->kind == EXPR_FIELD};
    expr_visit(expr, add_cost, &predicate);
    const struct expr *flag = flag_of(expr);
    if ((predicate.needs_slot = flag)) predicate.needed_slot = flag->slot;
    struct collector collector;
    collector.count = 0;
    collector.is_exact = true;
    if (!add_interval(&collector, expr) && !add_terms(&collector, expr)) return predicate;
    struct terms *last = keep_terms(arena, &collector, searches);
    predicate.terms = last;
    if ((predicate.needs_slot = are_of_one_slot(last))) predicate.needed_slot = last->items->slot;
    predicate.is_exact = collector.is_exact;
    predicate.may_warn &= !predicate.is_exact;

    const struct literals *more =
        expr->kind == EXPR_MATCHES ? regex_literals(expr->operands[1]->regex)->next : NULL;
    for (; more; more = more->next) {
        collector.count = 0;
        if (!add_literals(&collector, expr->operands[0], more)) break;
        struct terms *next = keep_terms(arena, &collector, searches);
        last->next = next;
        last = next;
    }
    return predicate;
}
