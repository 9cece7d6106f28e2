#include "patterns/expr/evaluate.h"

#include <stdio.h>

#include "base/data/number.h"
#include "base/text/regex.h"
#include "patterns/expr/aggregate.h"
#include "patterns/expr/arithmetic.h"
#include "patterns/expr/array.h"
#include "patterns/expr/functions.h"
#include "patterns/expr/value_set.h"
#include "patterns/live/rows.h"
#include "patterns/live/values.h"
#include "patterns/window/window.h"

void evaluator_init(struct evaluator *evaluator) {
    *evaluator = (struct evaluator){.scratch = arena_new(), .regex = regex_scratch_new()};
}

void evaluator_fini(struct evaluator *evaluator) {
    arena_free(evaluator->scratch);
    buffer_fini(&evaluator->text);
    pool_fini(&evaluator->pool);
    regex_scratch_free(evaluator->regex);
}

void *evaluator_alloc(struct evaluator *evaluator, size_t size) {
    evaluator->scratch_used = true;
    return arena_alloc(evaluator->scratch, size);
}

struct value evaluator_keep(struct evaluator *evaluator, enum value_type type, struct text text) {
    char *copy = memcpy(evaluator_alloc(evaluator, text.size), text.data, text.size);
    return value_of_text(type, (struct text){copy, text.size});
}

/* Most operands are fields, constants and registers, which need no call. */
static inline struct value operand(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->kind == EXPR_CONSTANT) return expr->value;
    if (expr->kind == EXPR_AGGREGATE && expr->first_register != NO_REGISTER && expr->op != AGGREGATE_AVG &&
        evaluator->registers[expr->first_register].type != VALUE_NULL)
        return evaluator->registers[expr->first_register];
    if (expr->kind != EXPR_FIELD) return evaluate(evaluator, expr);
    return evaluator->decoded ? evaluator->decoded->slots[expr->slot]
                              : event_get(evaluator->event, expr->slot);
}

bool evaluate_text(struct evaluator *evaluator, const struct expr *expr, struct text *text) {
    struct value value = operand(evaluator, expr);
    if (value_is_number(value)) {
        *text = number_format(value, evaluator_alloc(evaluator, NUMBER_TEXT_BYTES));
        return true;
    }
    *text = value_text(value);
    return value.type == VALUE_STRING;
}

bool evaluate_identity(struct evaluator *evaluator, const struct expr *expr, struct text *text) {
    struct value value = operand(evaluator, expr);
    *text = value_text(value);
    if (value.type == VALUE_NULL || value_has_text(value)) return value.type == VALUE_STRING;
    evaluator->text.size = 0;
    value_write_plain(&evaluator->text, value);
    *text = buffer_text(&evaluator->text);
    return true;
}

static struct value read_variable(struct evaluator *evaluator, const struct expr *expr) {
    const struct variable *variable = expr->variable;
    if (variable->kind == VARIABLE_PARAM) return values_read(evaluator->values, variable, evaluator->now);
    if (variable->kind == VARIABLE_SET) {
        evaluator->text.size = 0;
        values_list(evaluator->values, variable, evaluator->now, &evaluator->text);
        return evaluator_keep(evaluator, VALUE_ARRAY, buffer_text(&evaluator->text));
    }
    struct text key;
    if (!evaluate_identity(evaluator, expr->operands[0], &key)) return value_null();
    evaluator->scratch_used = true;
    const char *column = expr->field ? expr->field->spelling : NULL;
    struct text cells;
    return evaluator->far.read &&
                   evaluator->far.read(evaluator->far.context, variable, key, evaluator->now, &cells)
               ? cells_read(cells, column, evaluator->scratch)
               : rows_read(variable->rows, key, column, evaluator->now, evaluator->scratch);
}

static bool is_element(struct evaluator *evaluator, const struct expr *expr) {
    struct value subject = operand(evaluator, expr->operands[0]),
                 array = operand(evaluator, expr->operands[1]), element;
    if (subject.type == VALUE_NULL || array.type != VALUE_ARRAY) return false;
    for (struct text rest = value_text(array); array_next(evaluator, &rest, &element);) {
        if (value_compare(subject, element) == ORDER_EQUAL) return !expr->op;
    }
    return expr->op;
}

static bool is_member(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->operands[1]->kind != EXPR_VARIABLE || expr->operands[1]->variable->kind != VARIABLE_SET)
        return is_element(evaluator, expr);
    struct text member;
    return evaluate_identity(evaluator, expr->operands[0], &member) &&
           values_has(evaluator->values, expr->operands[1]->variable, member, evaluator->now) != expr->op;
}

static void note_mismatch(struct evaluator *evaluator, const struct expr *field, struct value value) {
    if (*evaluator->mismatch || !field->field || value.type != VALUE_STRING) return;
    struct text shown = text_head(value_text(value), 40);
    snprintf(evaluator->mismatch, sizeof evaluator->mismatch, "`%.80s` holds the text \"%.*s\"",
             field->field->spelling, (int)shown.size, shown.data);
}

bool evaluate_regex(struct evaluator *evaluator, const struct regex *regex, struct text subject) {
    enum regex_result result = regex_match(regex, evaluator->regex, subject);
    evaluator->regexes_given_up += result == REGEX_GAVE_UP;
    return result == REGEX_MATCH;
}

__attribute__((noinline)) static bool compare_values(struct evaluator *evaluator, const struct expr *expr,
                                                     struct value a, struct value b) {
    if (a.type == VALUE_STRING && b.type == VALUE_STRING && expr->op == ORDER_EQUAL)
        return text_equal(value_text(a), value_text(b));
    enum value_order order = value_compare(a, b);
    if (order == ORDER_DIFFERENT && expr->op != ORDER_EQUAL && !(expr->op & order) &&
        (value_is_number(a) || value_is_number(b))) {
        note_mismatch(evaluator, expr->operands[value_is_number(a)], value_is_number(a) ? b : a);
    }
    return expr->op & order;
}

static inline bool compare(struct evaluator *evaluator, const struct expr *expr) {
    struct value a = operand(evaluator, expr->operands[0]), b = operand(evaluator, expr->operands[1]);
    if (a.type != VALUE_INT || b.type != VALUE_INT) return compare_values(evaluator, expr, a, b);
    return expr->op & ORDER_LESS << ((a.integer >= b.integer) + (a.integer > b.integer));
}

static struct value compute(struct evaluator *evaluator, const struct expr *expr) {
    struct value values[] = {operand(evaluator, expr->operands[0]), operand(evaluator, expr->operands[1])};
    struct value result = arithmetic((char)expr->op, values[0], values[1]);
    for (size_t i = 0; i < COUNT_OF(values) && result.type == VALUE_NULL; i++) {
        if (!number_from(&values[i])) note_mismatch(evaluator, expr->operands[i], values[i]);
    }
    return result;
}

static bool is_in(struct evaluator *evaluator, const struct expr *expr) {
    struct value subject = operand(evaluator, expr->operands[0]);
    if (subject.type == VALUE_NULL) return false;
    if (expr->set) return value_set_has(expr->set, subject) != expr->op;
    for (uint32_t i = 1; i < expr->count; i++) {
        if (value_compare(subject, operand(evaluator, expr->operands[i])) == ORDER_EQUAL) return !expr->op;
    }
    return expr->op;
}

static bool finds_text(struct evaluator *evaluator, const struct expr *expr) {
    struct text whole, part;
    if (!evaluate_text(evaluator, expr->operands[0], &whole)) return false;
    if (expr->kind == EXPR_MATCHES) return evaluate_regex(evaluator, expr->operands[1]->regex, whole);
    if (!evaluate_text(evaluator, expr->operands[1], &part) || part.size > whole.size) return false;
    if (expr->kind == EXPR_CONTAINS) return memmem(whole.data, whole.size, part.data, part.size) != NULL;
    size_t at = expr->kind == EXPR_ENDS_WITH ? whole.size - part.size : 0;
    return text_equal((struct text){whole.data + at, part.size}, part);
}

/* Out of line, so that comparisons and their joins, which most conditions are, need few registers. */
__attribute__((noinline)) static bool test(struct evaluator *evaluator, const struct expr *expr) {
    switch (expr->kind) {
    case EXPR_NOT: return !evaluate_condition(evaluator, expr->operands[0]);
    case EXPR_IS_NULL: return operand(evaluator, expr->operands[0]).type == VALUE_NULL;
    case EXPR_IN: return is_in(evaluator, expr);
    case EXPR_MEMBER: return is_member(evaluator, expr);
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
    case EXPR_MATCHES: return finds_text(evaluator, expr);
    default: {
        struct value value = operand(evaluator, expr);
        return value.type == VALUE_BOOL && value.integer;
    }
    }
}

bool evaluate_condition(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->kind == EXPR_COMPARE) return compare(evaluator, expr);
    if (expr->kind != EXPR_OR && expr->kind != EXPR_AND) return test(evaluator, expr);
    bool decisive = expr->kind == EXPR_OR;
    for (uint32_t i = 0; i < expr->count; i++) {
        const struct expr *part = expr->operands[i];
        if ((part->kind == EXPR_COMPARE ? compare(evaluator, part) : evaluate_condition(evaluator, part)) ==
            decisive)
            return decisive;
    }
    return !decisive;
}

struct value evaluate(struct evaluator *evaluator, const struct expr *expr) {
    INVARIANT(expr->kind != EXPR_STEP && expr->kind != EXPR_REGEX);
    switch (expr->kind) {
    case EXPR_CONSTANT:
    case EXPR_FIELD: return operand(evaluator, expr);
    case EXPR_VARIABLE: return read_variable(evaluator, expr);
    case EXPR_WINDOW: return window_value(evaluator, expr);
    case EXPR_ELEMENT:
        return value_descend(evaluator, evaluator->element, expr->field->segments + 1,
                             expr->field->segment_count - 1);
    case EXPR_AGGREGATE: return aggregate_value(evaluator, expr);
    case EXPR_PREVIOUS:
        return evaluator->trail ? event_get(evaluator->trail->event, expr->slot) : value_null();
    case EXPR_CALL: return expr->function->call(evaluator, expr);
    case EXPR_ARITHMETIC: return compute(evaluator, expr);
    default: return value_of(VALUE_BOOL, evaluate_condition(evaluator, expr));
    }
}
