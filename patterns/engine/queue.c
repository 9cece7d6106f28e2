/* The matches of a key that wait their turn under Flink's skip modes: a binary heap, by start and then by
 * arrival. */
#include <stdlib.h>

#include "patterns/engine/keyed.h"

static bool goes_before(const struct outcome *a, const struct outcome *b) {
    return a->start != b->start ? a->start < b->start : a->arrival < b->arrival;
}

void queue_add(struct matcher *matcher, struct keyed *keyed, struct outcome match) {
    if (!keyed->queue) keyed->queue = alloc_zeroed(1, sizeof *keyed->queue);
    struct queue *queue = keyed->queue;
    match.arrival = queue->arrivals++;
    outcomes_add(&queue->heap, match);
    struct outcome *items = queue->heap.items;
    size_t at = queue->heap.count - 1;
    for (; at && goes_before(&match, &items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = match;
    if (match.time < timers_due(&matcher->waiting, &queue->earliest))
        timers_set(&matcher->waiting, &queue->earliest, match.time);
}

static void update_earliest(struct matcher *matcher, struct queue *queue) {
    event_time earliest = TIME_MAX;
    for (size_t i = 0; i < queue->heap.count; i++) earliest = time_min(earliest, queue->heap.items[i].time);
    timers_set(&matcher->waiting, &queue->earliest, earliest);
    queue->removals = 0;
}

/* The earliest time takes a scan to find, so in a long queue it lags until enough removals have paid for one.
 */
void queue_remove_first(struct matcher *matcher, struct keyed *keyed) {
    enum { SCANNED_PER_REMOVAL = 32 };
    struct queue *queue = keyed->queue;
    struct outcome *items = queue->heap.items, last = items[--queue->heap.count];
    trail_discard(&matcher->work, items->trail);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->heap.count; at = child) {
        child += child + 1 < queue->heap.count && goes_before(&items[child + 1], &items[child]);
        if (!goes_before(&items[child], &last)) break;
        items[at] = items[child];
    }
    items[at] = last;
    if (!queue->heap.count) {
        queue_drop(matcher, keyed);
    } else if (++queue->removals * SCANNED_PER_REMOVAL >= queue->heap.count) {
        update_earliest(matcher, queue);
    }
}

static int by_turn(const void *left, const void *right) {
    return goes_before(right, left) - goes_before(left, right);
}

void queue_sort(struct queue *queue) {
    qsort(queue->heap.items, queue->heap.count, sizeof *queue->heap.items, by_turn);
}

void queue_drop(struct matcher *matcher, struct keyed *keyed) {
    if (!keyed->queue) return;
    timers_set(&matcher->waiting, &keyed->queue->earliest, TIME_MAX);
    outcomes_clear(&matcher->work.pool, &keyed->queue->heap);
    free(keyed->queue->heap.items);
    free(keyed->queue);
    keyed->queue = NULL;
}
