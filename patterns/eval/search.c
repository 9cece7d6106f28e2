/* Decides the conditions that may have many values on either side, and hold if they do for some pair. */
#include "patterns/data/network.h"
#include "patterns/data/text_set.h"
#include "patterns/data/value_set.h"
#include "patterns/data/values.h"
#include "patterns/eval/array.h"

static bool is_set(const struct expr *expr) {
    return expr->kind == EXPR_VARIABLE && expr->variable->kind == VARIABLE_SET;
}

/* For a subject that is null, which only a null on the right finds. */
static bool has_null(struct evaluator *evaluator, const struct expr *list) {
    if (is_set(list))
        return values_has(evaluator->values, list->variable, value_null(), *evaluator_present(evaluator));
    if (list->kind == EXPR_IN && list->set) return value_set_has(list->set, value_null());
    if (list->kind == EXPR_LIST && list->texts) return text_set_find(list->texts, text_of(TEXT_OF_NULL));
    for (uint32_t i = list->kind == EXPR_IN;
         i < list->count && (list->kind == EXPR_IN || list->kind == EXPR_LIST); i++) {
        if (expr_is_null(list->operands[i])) return true;
    }
    return false;
}

/* ---- Values. */

static bool is_same(struct evaluator *evaluator, struct value a, struct value b) {
    return a.type == VALUE_OBJECT && b.type == VALUE_OBJECT ? members_equal(evaluator, a, b)
                                                            : value_equal(a, b);
}

bool array_has(struct evaluator *evaluator, struct value array, struct value value) {
    struct value element;
    for (struct elements elements = elements_of(array); elements_next(evaluator, &elements, &element);) {
        if (is_same(evaluator, element, value)) return true;
    }
    return false;
}

/* Of two arrays, one is sorted first, so that they do not cost the product of their lengths. */
static bool share_value(struct evaluator *evaluator, struct value a, struct value b) {
    if (a.type != VALUE_ARRAY || b.type != VALUE_ARRAY)
        return a.type == VALUE_ARRAY ? array_has(evaluator, a, b) : array_has(evaluator, b, a);
    struct arena *arena = evaluator_arena(evaluator);
    struct value_set *plain = value_set_new(arena), *objects = value_set_new(arena);
    struct value element;
    for (struct elements elements = elements_of(b); elements_next(evaluator, &elements, &element);) {
        if (!value_set_add(plain, element))
            value_set_add(objects, value_of_text(VALUE_STRING, value_text(element)));
    }
    value_set_sort(plain);
    value_set_sort(objects);
    for (struct elements elements = elements_of(a); elements_next(evaluator, &elements, &element);) {
        if (element.type == VALUE_OBJECT
                ? value_set_has(objects, value_of_text(VALUE_STRING, value_text(element)))
                : value_set_has(plain, element))
            return true;
    }
    return false;
}

/* In a set, or in a list of constants. */
static bool is_indexed_in(struct evaluator *evaluator, const struct expr *expr, struct value subject) {
    struct value element;
    if (subject.type != VALUE_ARRAY)
        return expr->kind == EXPR_IN ? value_set_has(expr->set, subject)
                                     : values_has(evaluator->values, expr->operands[1]->variable, subject,
                                                  *evaluator_present(evaluator));
    for (struct elements elements = elements_of(subject); elements_next(evaluator, &elements, &element);) {
        if (is_indexed_in(evaluator, expr, element)) return true;
    }
    return false;
}

enum truth search_values(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    struct value subject = evaluate_operand(evaluator, expr->operands[0]);
    bool is_list = expr->kind == EXPR_IN;
    if (subject.type == VALUE_NULL)
        return has_null(evaluator, is_list ? expr : expr->operands[1]) ? !expr->op : truth_of_null(logic);
    if (is_list ? expr->set != NULL : is_set(expr->operands[1]))
        return is_indexed_in(evaluator, expr, subject) != expr->op;
    for (uint32_t i = 1; i < expr->count; i++) {
        struct value item = evaluate_operand(evaluator, expr->operands[i]);
        if (item.type == VALUE_NULL && !is_list) return truth_of_null(logic);
        if (share_value(evaluator, subject, item)) return !expr->op;
    }
    return expr->op;
}

/* ---- Texts. */

/* What a text is searched for: a set, a list of constants, or a value. */
struct wanted {
    const struct expr *expr;
    struct value value;
    const struct text_set *texts; /* NULL unless they are indexed. */
    struct member_filter filter;
};

static bool has_part(struct text whole, struct text part, enum text_place place) {
    if (part.size > whole.size) return false;
    if (place == TEXT_ANYWHERE) return memmem(whole.data, whole.size, part.data, part.size) != NULL;
    return text_equal(
        (struct text){whole.data + (place == TEXT_AT_END ? whole.size - part.size : 0), part.size}, part);
}

/* An index of an array's texts, which lasts until evaluator_forget(). */
static struct text_set *index_elements(struct evaluator *evaluator, struct value array) {
    struct text_set *set = text_set_new(evaluator_arena(evaluator));
    struct value element;
    for (struct elements elements = elements_of(array); elements_next(evaluator, &elements, &element);) {
        struct text *text = evaluator_alloc(evaluator, sizeof *text);
        if (evaluator_text_of(evaluator, element, text) && !text_set_find(set, *text))
            text_set_add(set, text);
    }
    return set;
}

/* False if it is null. */
static bool find_wanted(struct evaluator *evaluator, const struct expr *expr, bool are_ranges,
                        struct wanted *wanted) {
    *wanted = (struct wanted){.expr = expr, .texts = expr->kind == EXPR_LIST ? expr->texts : NULL};
    if (wanted->texts || expr->kind == EXPR_REGEX) return true;
    if (is_set(expr)) {
        wanted->filter = values_filter_at(evaluator_present(evaluator));
    } else {
        wanted->value = evaluate_operand(evaluator, expr);
        if (wanted->value.type != VALUE_ARRAY) return wanted->value.type != VALUE_NULL;
    }
    struct text_set *texts = is_set(expr) ? values_members(evaluator->values, expr->variable)
                                          : index_elements(evaluator, wanted->value);
    if (!texts) return true;
    const struct text *unreadable = are_ranges ? text_set_index_ranges(texts) : NULL;
    if (unreadable)
        evaluator_mismatch(evaluator, expr, value_of_text(VALUE_STRING, *unreadable), NOT_A_RANGE);
    if (!are_ranges) text_set_index_parts(texts);
    wanted->texts = texts;
    return true;
}

static bool has_wanted(struct evaluator *evaluator, const struct expr *expr, const struct wanted *wanted,
                       struct text whole) {
    if (expr->kind == EXPR_MATCHES) return evaluate_regex(evaluator, wanted->expr->regex, whole, false);
    enum text_place place = expr->kind == EXPR_CONTAINS      ? TEXT_ANYWHERE
                            : expr->kind == EXPR_STARTS_WITH ? TEXT_AT_START
                                                             : TEXT_AT_END;
    struct text part;
    if (wanted->texts) return text_set_has_part(wanted->texts, whole, place, wanted->filter);
    return evaluator_text_of(evaluator, wanted->value, &part) && has_part(whole, part, place);
}

enum truth search_text(struct evaluator *evaluator, const struct expr *expr, enum logic logic) {
    struct value subject = evaluate_operand(evaluator, expr->operands[0]), element;
    struct wanted wanted;
    struct text text;
    if (subject.type == VALUE_NULL)
        return has_null(evaluator, expr->operands[1]) ? TRUTH_TRUE : truth_of_null(logic);
    if (!find_wanted(evaluator, expr->operands[1], false, &wanted)) return truth_of_null(logic);
    if (subject.type == VALUE_STRING) return has_wanted(evaluator, expr, &wanted, value_text(subject));
    for (struct elements elements = elements_of(subject); elements_next(evaluator, &elements, &element);) {
        if (evaluator_subject_text(evaluator, element, &text) && has_wanted(evaluator, expr, &wanted, text))
            return TRUTH_TRUE;
    }
    return TRUTH_FALSE;
}

/* ---- Addresses. */

static bool is_in_range(struct evaluator *evaluator, const struct wanted *wanted,
                        const struct network *address) {
    const struct expr *expr = wanted->expr;
    struct network range;
    if (wanted->texts) return text_set_has_range(wanted->texts, address, wanted->filter);
    if (expr->kind == EXPR_CONSTANT && expr->network) return network_contains(expr->network, address);
    if (wanted->value.type == VALUE_STRING && network_parse(value_text(wanted->value), &range))
        return network_contains(&range, address);
    evaluator_mismatch(evaluator, expr, wanted->value, NOT_A_RANGE);
    return false;
}

enum truth search_ranges(struct evaluator *evaluator, const struct expr *call, enum logic logic) {
    struct value subject = evaluate_operand(evaluator, call->operands[0]), element;
    struct network *addresses = NULL, address;
    size_t count = 0;
    for (struct elements elements = elements_of(subject); elements_next(evaluator, &elements, &element);) {
        if (element.type != VALUE_STRING || !network_parse(value_text(element), &address)) continue;
        addresses = arena_extend(evaluator_arena(evaluator), addresses, count, sizeof address);
        addresses[count++] = address;
    }
    enum truth result = subject.type == VALUE_NULL ? truth_of_null(logic) : TRUTH_FALSE;
    for (uint32_t i = 1; i < call->count; i++) {
        struct wanted wanted;
        if (subject.type == VALUE_NULL && has_null(evaluator, call->operands[i])) return TRUTH_TRUE;
        if (!count) continue;
        if (!find_wanted(evaluator, call->operands[i], true, &wanted)) result = truth_of_null(logic);
        for (size_t j = 0; j < count; j++) {
            if (is_in_range(evaluator, &wanted, &addresses[j])) return TRUTH_TRUE;
        }
    }
    return result;
}
