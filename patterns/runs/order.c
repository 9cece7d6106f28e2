/* The order among matches of one key, and which of them are the same. */
#include <stdlib.h>

#include "patterns/runs/skip.h"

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
                    bool are_timeouts) {
    if (outcomes->count < 2) return;
    if (rule->automaton.ambiguous) drop_equal_lists(pool, outcomes);
    qsort(outcomes->items, outcomes->count, sizeof *outcomes->items, are_timeouts ? as_timeouts : as_matches);
}

static int compare_futures(const struct run *a, const struct run *b) {
    if (a->start != b->start) return compare_numbers(a->start, b->start);
    if (a->state != b->state) return compare_numbers(a->state, b->state);
    return compare_lists(a->trail, b->trail);
}

static int by_future(const void *left, const void *right) {
    const struct run *a = left, *b = right;
    int order = compare_futures(a, b);
    return order ? order : compare_histories(a->trail, b->trail);
}

/* The one that is kept has the first history, so all that grows from it goes before what would from the
 * others. */
void merge_equal_runs(struct pool *pool, size_t size, struct buffer *items) {
    size_t kept = size;
    if (items->size < 2 * size) return;
    qsort(items->data, items->size / size, size, by_future);
    for (size_t at = size; at < items->size; at += size) {
        struct run *run = (struct run *)(items->data + at);
        if (compare_futures((struct run *)(items->data + kept - size), run)) {
            memmove(items->data + kept, run, size);
            kept += size;
        } else {
            trail_release(pool, run->trail);
        }
    }
    items->size = kept;
}
