/* Decides conditions: comparisons, and their joins by `and`, `or` and `not`. */
#include "base/value/number.h"
#include "patterns/eval/array.h"
#include "patterns/eval/evaluate.h"
#include "patterns/eval/functions.h"

static bool are_equal(struct evaluator *evaluator, const struct expr *expr, struct value a, struct value b) {
    if (a.type == b.type && (a.type == VALUE_ARRAY || a.type == VALUE_OBJECT))
        return members_equal(evaluator, a, b);
    if (a.type == VALUE_ARRAY) return array_has(evaluator, a, b);
    if (b.type == VALUE_ARRAY) return array_has(evaluator, b, a);
    struct value sides[] = {a, b};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct expr *other = expr->operands[!i];
        if (other->kind == EXPR_CONSTANT && other->value.type == VALUE_BOOL && !truth_from(&sides[i]))
            evaluator_mismatch(evaluator, expr->operands[i], sides[i], NOT_A_TRUTH);
    }
    return value_equal(a, b);
}

/* Whether two texts are a number and a stand-in for none, such as "50" and "n/a". A constant is taken as it
 * is written. */
static bool is_number_beside_word(const struct expr *expr, struct value *a, struct value *b) {
    if (a->type != VALUE_STRING || b->type != VALUE_STRING || expr->operands[0]->kind == EXPR_CONSTANT ||
        expr->operands[1]->kind == EXPR_CONSTANT)
        return false;
    struct value x = *a, y = *b;
    if (number_from(&x) == number_from(&y)) return false;
    *a = x;
    *b = y;
    return true;
}

static enum truth order_values(struct evaluator *evaluator, const struct expr *expr, struct value a,
                               struct value b, enum logic logic) {
    enum value_order order = is_number_beside_word(expr, &a, &b) ? ORDER_DIFFERENT : value_compare(a, b);
    if (order != ORDER_DIFFERENT) return expr->op & order ? TRUTH_TRUE : TRUTH_FALSE;
    if (value_is_number(a) || value_is_number(b))
        evaluator_mismatch(evaluator, expr->operands[value_is_number(a)], value_is_number(a) ? b : a,
                           NOT_A_NUMBER);
    return truth_of_null(logic);
}

/* One of the two is an array. */
static enum truth order_elements(struct evaluator *evaluator, const struct expr *expr, struct value a,
                                 struct value b, enum logic logic) {
    bool is_left = a.type == VALUE_ARRAY;
    enum truth result = TRUTH_FALSE;
    struct elements elements = elements_of(is_left ? a : b);
    while (result != TRUTH_TRUE && elements_next(evaluator, &elements, is_left ? &a : &b))
        result = truth_or(result, order_values(evaluator, expr, a, b, logic));
    return result;
}

__attribute__((noinline)) static enum truth compare_values(struct evaluator *evaluator,
                                                           const struct expr *expr, struct value a,
                                                           struct value b, enum logic logic) {
    if (a.type == VALUE_STRING && b.type == VALUE_STRING && expr->op == ORDER_EQUAL &&
        !(a.is_cell && b.is_cell))
        return text_equal(value_text(a), value_text(b));
    if (a.type == VALUE_NULL || b.type == VALUE_NULL) return truth_of_null(logic);
    if (op_is_equality(expr->op)) return are_equal(evaluator, expr, a, b) == (expr->op == ORDER_EQUAL);
    if ((a.type == VALUE_ARRAY) != (b.type == VALUE_ARRAY))
        return order_elements(evaluator, expr, a, b, logic);
    return order_values(evaluator, expr, a, b, logic);
}

static inline enum truth compare(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    struct value a = evaluate_operand(evaluator, expr->operands[0]),
                 b = evaluate_operand(evaluator, expr->operands[1]);
    if (a.type != VALUE_INT || b.type != VALUE_INT) return compare_values(evaluator, expr, a, b, logic);
    return (expr->op & ORDER_LESS << ((a.integer >= b.integer) + (a.integer > b.integer))) != 0;
}

/* A value that stands as a condition. A row that a table lacks is known not to be there. */
static enum truth read_truth(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    if (expr->kind == EXPR_CALL && expr->function->decide)
        return expr->function->decide(evaluator, expr, logic);
    struct value value = evaluate_operand(evaluator, expr);
    if (truth_from(&value)) return value.integer != 0;
    evaluator_mismatch(evaluator, expr, value, NOT_A_TRUTH);
    bool is_unknown = value.type == VALUE_NULL && logic == LOGIC_UNKNOWN_VALUES && !expr_is_row(expr);
    return is_unknown ? TRUTH_UNKNOWN : TRUTH_FALSE;
}

/* What a regex that was given up has made false, or null, is not known to be. */
static enum truth unless_given_up(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    uint64_t given_up = evaluator->regexes_given_up;
    enum truth truth = evaluate_truth(evaluator, expr, logic);
    return truth == TRUTH_FALSE && evaluator->regexes_given_up != given_up ? TRUTH_UNKNOWN : truth;
}

static enum truth is_null(struct evaluator *evaluator, const struct expr *expr) {
    uint64_t given_up = evaluator->regexes_given_up;
    if (evaluate_operand(evaluator, expr).type != VALUE_NULL) return TRUTH_FALSE;
    return evaluator->regexes_given_up == given_up ? TRUTH_TRUE : TRUTH_UNKNOWN;
}

/* Out of line, so that comparisons and their joins, which most conditions are, need few registers. */
__attribute__((noinline)) static enum truth decide_other(struct evaluator *evaluator, const struct expr *expr,
                                                         enum logic logic) {
    switch (expr->kind) {
    case EXPR_NOT: return truth_not(unless_given_up(evaluator, expr->operands[0], logic));
    case EXPR_IS_NULL: return is_null(evaluator, expr->operands[0]);
    case EXPR_IN:
    case EXPR_MEMBER: return search_values(evaluator, expr, logic);
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
    case EXPR_MATCHES: return search_text(evaluator, expr, logic);
    default: return read_truth(evaluator, expr, logic);
    }
}

enum truth evaluate_truth(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    if (expr->kind == EXPR_COMPARE) return compare(evaluator, expr, logic);
    if (expr->kind != EXPR_OR && expr->kind != EXPR_AND) return decide_other(evaluator, expr, logic);
    enum truth decisive = expr->kind == EXPR_OR, result = expr->kind != EXPR_OR;
    for (uint32_t i = 0; i < expr->count; i++) {
        const struct expr *part = expr->operands[i];
        enum truth truth = part->kind == EXPR_COMPARE ? compare(evaluator, part, logic)
                                                      : evaluate_truth(evaluator, part, logic);
        if (truth == decisive) return decisive;
        if (truth == TRUTH_UNKNOWN) result = truth;
    }
    return result;
}

static bool is_all_unknown(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->kind != EXPR_OR && expr->kind != EXPR_AND && expr->kind != EXPR_NOT)
        return evaluate_truth(evaluator, expr, LOGIC_UNKNOWN_VALUES) == TRUTH_UNKNOWN;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (!is_all_unknown(evaluator, expr->operands[i])) return false;
    }
    return true;
}

/* A flag that is left out of a reading, as in `temp > 80 and not testing`, is false. But an event that has
 * nothing of what is tested says nothing, and so `not online` is unknown for one that only reports a
 * battery's level. */
enum truth evaluate_when(struct evaluator *evaluator, const struct expr *expr) {
    uint64_t given_up = evaluator->regexes_given_up;
    enum truth truth = unless_given_up(evaluator, expr, LOGIC_UNKNOWN_VALUES);
    if (truth != TRUTH_UNKNOWN || evaluator->regexes_given_up != given_up || is_all_unknown(evaluator, expr))
        return truth;
    return evaluate_truth(evaluator, expr, LOGIC_UNKNOWN_COMPARISONS);
}
