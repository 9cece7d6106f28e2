#include "patterns/data/value_set.h"

#include <stdlib.h>

#include "base/value/number.h"

struct sorted {
    struct value *values;
    size_t count;
};

/* "1.0" equals the number 1 but not the string "1", so the strings that spell numbers stand apart, as do
 * those that spell truth values. */
struct value_set {
    struct arena *arena;
    struct sorted strings, numbers, spelled;
    bool has_null, has_truth[2], spells_truth[2];
};

static int compare_values(const void *left, const void *right) {
    const struct value *a = left, *b = right;
    return a->type == VALUE_STRING ? text_compare(value_text(*a), value_text(*b)) : number_compare(*a, *b);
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

struct value_set *value_set_new(struct arena *arena) {
    struct value_set *set = arena_alloc(arena, sizeof *set);
    set->arena = arena;
    return set;
}

bool value_set_add(struct value_set *set, struct value value) {
    if (value.type == VALUE_NULL) {
        set->has_null = true;
    } else if (value.type == VALUE_BOOL) {
        set->has_truth[value.integer] = true;
    } else if (value_is_number(value)) {
        add(set->arena, &set->numbers, value);
    } else if (value.type == VALUE_STRING) {
        add(set->arena, &set->strings, value);
        if (number_from(&value)) add(set->arena, &set->spelled, value);
        if (truth_from(&value)) set->spells_truth[value.integer] = true;
    } else {
        return false;
    }
    return true;
}

void value_set_sort(struct value_set *set) {
    sort(&set->strings);
    sort(&set->numbers);
    sort(&set->spelled);
}

bool value_set_has(const struct value_set *set, struct value value) {
    if (value_is_number(value)) return has(&set->numbers, value) || has(&set->spelled, value);
    if (value.type == VALUE_BOOL) return set->has_truth[value.integer] || set->spells_truth[value.integer];
    if (value.type != VALUE_STRING) return value.type == VALUE_NULL && set->has_null;
    if (has(&set->strings, value)) return true;
    if (set->numbers.count && number_from(&value)) return has(&set->numbers, value);
    return (set->has_truth[0] || set->has_truth[1]) && truth_from(&value) && set->has_truth[value.integer];
}
