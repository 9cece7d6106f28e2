/* The order among matches of one key, and which of them are the same. */
#include <stdlib.h>

#include "patterns/engine/keyed.h"

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

int compare_lists(const struct trail *a, const struct trail *b) {
    int order = compare_numbers(a->length, b->length);
    for (; !order && a != b; a = a->earlier, b = b->earlier) {
        order = a->tick != b->tick ? compare_numbers(a->tick, b->tick) : compare_numbers(a->step, b->step);
    }
    return order;
}

/* Where two histories part: the earlier way first, then the earlier event. Ending there counts as the last
 * way. */
static int compare_histories(const struct trail *a, const struct trail *b) {
    int order = compare_numbers(b->length, a->length);
    while (a->length > b->length) a = a->earlier;
    while (b->length > a->length) b = b->earlier;
    for (; a != b; a = a->earlier, b = b->earlier) {
        order = a->way != b->way ? compare_numbers(a->way, b->way) : compare_numbers(a->tick, b->tick);
    }
    return order;
}

static int by_list(const void *left, const void *right) {
    const struct outcome *a = left, *b = right;
    int order = compare_lists(a->trail, b->trail);
    return order ? order : compare_histories(a->trail, b->trail);
}

static int as_matches(const void *left, const void *right) {
    const struct outcome *a = left, *b = right;
    return a->start != b->start ? compare_numbers(a->start, b->start) : compare_histories(a->trail, b->trail);
}

static int as_timeouts(const void *left, const void *right) {
    const struct outcome *a = left, *b = right;
    if (a->start != b->start || a->trail->length == b->trail->length) return as_matches(a, b);
    return compare_numbers(b->trail->length, a->trail->length);
}

static void drop_equal_lists(struct pool *pool, struct outcomes *outcomes) {
    struct outcome *items = outcomes->items;
    qsort(items, outcomes->count, sizeof *items, by_list);
    size_t kept = 1;
    for (size_t i = 1; i < outcomes->count; i++) {
        if (compare_lists(items[kept - 1].trail, items[i].trail)) {
            items[kept++] = items[i];
        } else {
            trail_release(pool, items[i].trail);
        }
    }
    outcomes->count = kept;
}

void outcomes_order(struct pool *pool, const struct rule *rule, struct outcomes *outcomes,
                    enum match_kind kind) {
    if (outcomes->count < 2) return;
    if (rule->automaton.ambiguous) drop_equal_lists(pool, outcomes);
    qsort(outcomes->items, outcomes->count, sizeof *outcomes->items,
          kind == MATCH_COMPLETE ? as_matches : as_timeouts);
}

static int compare_futures(const struct partial *a, const struct partial *b) {
    if (a->start != b->start) return compare_numbers(a->start, b->start);
    if (a->state != b->state) return compare_numbers(a->state, b->state);
    return compare_lists(a->trail, b->trail);
}

static int by_future(const void *left, const void *right) {
    const struct partial *a = left, *b = right;
    int order = compare_futures(a, b);
    return order ? order : compare_histories(a->trail, b->trail);
}

/* The one that is kept has the first history, so all that grows from it goes before what would from the
 * others. */
void partials_merge_equal(struct pool *pool, const struct rule *rule, struct buffer *partials) {
    size_t size = partial_size(rule), kept = size;
    if (partials->size < 2 * size) return;
    qsort(partials->data, partials->size / size, size, by_future);
    for (size_t at = size; at < partials->size; at += size) {
        struct partial *partial = (struct partial *)(partials->data + at);
        if (compare_futures((struct partial *)(partials->data + kept - size), partial)) {
            memmove(partials->data + kept, partial, size);
            kept += size;
        } else {
            trail_release(pool, partial->trail);
        }
    }
    partials->size = kept;
}
