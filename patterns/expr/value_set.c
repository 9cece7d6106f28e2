#include "patterns/expr/value_set.h"

#include <stdlib.h>

#include "base/data/number.h"

struct sorted {
    struct value *values;
    size_t count;
};

/* "1.0" equals the number 1 but not the string "1", so the strings that spell numbers stand apart. */
struct value_set {
    struct sorted strings, numbers, spelled;
};

static int compare_values(const void *a, const void *b) {
    enum value_order order = value_compare(*(const struct value *)a, *(const struct value *)b);
    return (order == ORDER_GREATER) - (order == ORDER_LESS);
}

static void add(struct arena *arena, struct sorted *sorted, struct value value) {
    sorted->values = arena_extend(arena, sorted->values, sorted->count, sizeof value);
    sorted->values[sorted->count++] = value;
}

static void sort(struct sorted *sorted) {
    if (sorted->count) qsort(sorted->values, sorted->count, sizeof *sorted->values, compare_values);
}

static bool has(const struct sorted *sorted, struct value value) {
    return sorted->count && bsearch(&value, sorted->values, sorted->count, sizeof value, compare_values);
}

const struct value_set *value_set_new(struct arena *arena, struct expr *const *items, size_t count) {
    struct value_set *set = arena_alloc(arena, sizeof *set);
    for (size_t i = 0; i < count; i++) {
        struct value value = items[i]->value;
        if (items[i]->kind != EXPR_CONSTANT || !(value.type == VALUE_STRING || value_is_number(value)))
            return NULL;
        add(arena, value.type == VALUE_STRING ? &set->strings : &set->numbers, value);
        if (value.type == VALUE_STRING && number_from(&value)) add(arena, &set->spelled, value);
    }
    sort(&set->strings);
    sort(&set->numbers);
    sort(&set->spelled);
    return set;
}

bool value_set_has(const struct value_set *set, struct value value) {
    if (value_is_number(value)) return has(&set->numbers, value) || has(&set->spelled, value);
    if (value.type != VALUE_STRING) return false;
    return has(&set->strings, value) ||
           (set->numbers.count && number_from(&value) && has(&set->numbers, value));
}
