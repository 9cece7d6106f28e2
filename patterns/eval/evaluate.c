#include "patterns/eval/evaluate.h"

#include <stdio.h>

#include "base/regex/regex.h"
#include "base/value/number.h"
#include "patterns/data/rows.h"
#include "patterns/data/values.h"
#include "patterns/eval/aggregate.h"
#include "patterns/eval/array.h"
#include "patterns/eval/functions.h"
#include "patterns/eval/window.h"
#include "patterns/ir/arithmetic.h"

enum { COMPUTED_BYTES_MAX = 32 * 1024 * 1024 };

void evaluator_init(struct evaluator *evaluator) {
    *evaluator =
        (struct evaluator){.delivered = TIME_MIN, .scratch = arena_new(), .regex = regex_scratch_new()};
}

void evaluator_fini(struct evaluator *evaluator) {
    arena_free(evaluator->scratch);
    buffer_fini(&evaluator->text);
    pool_fini(&evaluator->pool);
    regex_scratch_free(evaluator->regex);
}

void *evaluator_alloc(struct evaluator *evaluator, size_t size) {
    return arena_alloc(evaluator_arena(evaluator), size);
}

struct value evaluator_keep(struct evaluator *evaluator, enum value_type type, struct text text) {
    char *copy = memcpy(evaluator_alloc(evaluator, text.size), text.data, text.size);
    return value_of_text(type, (struct text){copy, text.size});
}

/* ---- Values that are of no use where they stand. */

void evaluator_mismatch(struct evaluator *evaluator, const struct expr *expr, struct value value,
                        enum mismatch mismatch) {
    static const char *const reasons[] = {
        [NOT_A_NUMBER] = "not a number: arithmetic on it is null, and it is neither above nor below any",
        [NOT_A_TRUTH] = "neither true nor false: compare it with the value that stands for true",
        [NOT_A_RANGE] = "not an address range, such as 10.0.0.0/8"};
    bool is_variable = expr->kind == EXPR_VARIABLE;
    if (*evaluator->mismatch || (!expr->field && !is_variable) || value.type == VALUE_NULL) return;
    struct buffer shown = {0};
    if (value_has_text(value)) value.size = (uint32_t)text_head(value_text(value), 40).size;
    if (value.type == VALUE_STRING && !value.is_cell) buffer_add_string(&shown, "the text ");
    value_write_json(&shown, value);
    snprintf(evaluator->mismatch, sizeof evaluator->mismatch, "`%s%.80s` holds %.80s, which is %s",
             expr->field ? "" : "$", expr->field ? expr->field->spelling : expr->variable->name,
             buffer_string(&shown), reasons[mismatch]);
    buffer_fini(&shown);
}

/* ---- One kind of value as another. */

bool evaluate_number(struct evaluator *evaluator, const struct expr *expr, struct value *number) {
    *number = evaluate_operand(evaluator, expr);
    if (number_from(number)) return true;
    if (number->type != VALUE_DURATION) evaluator_mismatch(evaluator, expr, *number, NOT_A_NUMBER);
    return false;
}

bool evaluator_text_of(struct evaluator *evaluator, struct value value, struct text *text) {
    return value_as_text(value, value_is_number(value) ? evaluator_alloc(evaluator, VALUE_TEXT_BYTES) : NULL,
                         text);
}

bool evaluator_subject_text(struct evaluator *evaluator, struct value value, struct text *text) {
    if (value.type == VALUE_OBJECT) value.type = VALUE_STRING;
    return evaluator_text_of(evaluator, value, text);
}

static inline bool identity_of(struct evaluator *evaluator, struct value value, struct text *text) {
    *text = value_text(value);
    if (value.type == VALUE_NULL || value_has_text(value)) return value.type == VALUE_STRING;
    evaluator->text.size = 0;
    value_write_plain(&evaluator->text, value);
    *text = buffer_text(&evaluator->text);
    return true;
}

bool evaluate_identity(struct evaluator *evaluator, const struct expr *expr, struct text *text) {
    return identity_of(evaluator, evaluate_operand(evaluator, expr), text);
}

/* ---- Params, sets and tables. */

bool evaluator_row_key(struct evaluator *evaluator, const struct variable *table, struct value value,
                       struct text *key) {
    if (!identity_of(evaluator, value, key)) return false;
    if (table->has_ranges || !(value_is_number(value) || value.type == VALUE_BOOL)) return true;
    buffer_add_char(&evaluator->text, ROW_KEY_IN_ANY_SPELLING);
    *key = buffer_text(&evaluator->text);
    return true;
}

static struct value read_cell(struct evaluator *evaluator, const struct variable *table, struct text key,
                              const char *column) {
    struct text cells;
    return evaluator->remote.read && evaluator->remote.read(evaluator->remote.context, table, key,
                                                            *evaluator_present(evaluator), &cells)
               ? cells_read(cells, column, evaluator_arena(evaluator))
               : rows_read(table->rows, key, column, *evaluator_present(evaluator),
                           evaluator_arena(evaluator));
}

/* A text that has no row of its own finds that of the number or the truth value that it spells. */
static struct value read_row(struct evaluator *evaluator, const struct variable *table, struct value value,
                             const char *column) {
    struct text key, usual;
    char room[VALUE_TEXT_BYTES];
    if (!evaluator_row_key(evaluator, table, value, &key)) return value_null();
    struct value cell = read_cell(evaluator, table, key, column);
    if (cell.type != VALUE_NULL || value.type != VALUE_STRING || !value_respell(key, room, &usual) ||
        (column && read_cell(evaluator, table, key, NULL).type != VALUE_NULL))
        return cell;
    bool is_text = read_cell(evaluator, table, usual, table->key_field).type == VALUE_STRING;
    return is_text ? cell : read_cell(evaluator, table, usual, column);
}

/* Given an array, it is the cell of the first element that has one. */
static struct value read_table(struct evaluator *evaluator, const struct expr *expr) {
    struct elements keys = elements_of(evaluate_operand(evaluator, expr->operands[0]));
    struct value key, cell = value_null();
    while (cell.type == VALUE_NULL && elements_next(evaluator, &keys, &key))
        cell = read_row(evaluator, expr->variable, key, expr->field ? expr->field->spelling : NULL);
    return cell;
}

static struct value read_variable(struct evaluator *evaluator, const struct expr *expr) {
    const struct variable *variable = expr->variable;
    if (variable->kind == VARIABLE_PARAM)
        return values_read(evaluator->values, variable, *evaluator_present(evaluator));
    if (variable->kind == VARIABLE_TABLE) return read_table(evaluator, expr);
    evaluator->text.size = 0;
    values_list(evaluator->values, variable, *evaluator_present(evaluator), &evaluator->text);
    return evaluator_keep(evaluator, VALUE_ARRAY, buffer_text(&evaluator->text));
}

/* ---- Operators. */

bool evaluate_regex(struct evaluator *evaluator, const struct regex *regex, struct text subject,
                    bool needs_groups) {
    enum regex_result result = (needs_groups ? regex_match : regex_test)(regex, evaluator->regex, subject);
    evaluator->regexes_given_up += result == REGEX_GAVE_UP;
    return result == REGEX_MATCH;
}

static struct value compute(struct evaluator *evaluator, const struct expr *expr) {
    struct value values[] = {evaluate_operand(evaluator, expr->operands[0]),
                             evaluate_operand(evaluator, expr->operands[1])};
    struct value result = arithmetic((char)expr->op, values[0], values[1]);
    for (size_t i = 0; i < COUNT_OF(values) && result.type == VALUE_NULL; i++) {
        if (values[i].type != VALUE_TIME && values[i].type != VALUE_DURATION && !number_from(&values[i]))
            evaluator_mismatch(evaluator, expr->operands[i], values[i], NOT_A_NUMBER);
    }
    return result;
}

/* A join, a text with holes, or a list. The operands come first, since they may use the same buffer. */
__attribute__((noinline)) static struct value concatenate(struct evaluator *evaluator,
                                                          const struct expr *expr) {
    struct value *parts = evaluator_alloc(evaluator, expr->count * sizeof *parts);
    for (uint32_t i = 0; i < expr->count; i++) {
        parts[i] = evaluate_operand(evaluator, expr->operands[i]);
        if (parts[i].type == VALUE_NULL && expr->kind == EXPR_JOIN) return value_null();
    }
    bool is_list = expr->kind == EXPR_LIST;
    struct buffer *out = &evaluator->text;
    out->size = 0;
    if (is_list) buffer_add_char(out, '[');
    for (uint32_t i = 0; i < expr->count; i++) {
        if (is_list && i) buffer_add_char(out, ',');
        (is_list ? value_write_json : value_write_plain)(out, parts[i]);
    }
    if (is_list) buffer_add_char(out, ']');
    /* An action that joins a param to itself would otherwise double it without end. */
    return out->size > COMPUTED_BYTES_MAX
               ? value_null()
               : evaluator_keep(evaluator, is_list ? VALUE_ARRAY : VALUE_STRING, buffer_text(out));
}

static struct value read_previous(const struct evaluator *evaluator, const struct expr *expr) {
    const struct event *event = expr->op           ? evaluator->previous
                                : evaluator->trail ? evaluator->trail->event
                                                   : NULL;
    return event ? event_get(event, expr->slot) : value_null();
}

struct value evaluate(struct evaluator *evaluator, const struct expr *expr) {
    INVARIANT(expr->kind != EXPR_REGEX);
    switch (expr->kind) {
    case EXPR_CONSTANT:
    case EXPR_FIELD: return evaluate_operand(evaluator, expr);
    case EXPR_VARIABLE: return read_variable(evaluator, expr);
    case EXPR_WINDOW: return window_value(evaluator, expr);
    case EXPR_ELEMENT:
        return value_descend(evaluator, evaluator->element, expr->field->segments + 1,
                             expr->field->segment_count - 1);
    case EXPR_AGGREGATE: return aggregate_value(evaluator, expr);
    case EXPR_PREVIOUS: return read_previous(evaluator, expr);
    case EXPR_CALL: return expr->function->call(evaluator, expr);
    case EXPR_ARITHMETIC: return compute(evaluator, expr);
    case EXPR_JOIN:
    case EXPR_TEMPLATE:
    case EXPR_LIST: return concatenate(evaluator, expr);
    default: return value_of(VALUE_BOOL, evaluate_condition(evaluator, expr));
    }
}
