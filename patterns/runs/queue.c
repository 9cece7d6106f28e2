/* The skip queue: a key's matches that wait, under Flink's skip modes, for the runs that started before them.
 */
#include <stdlib.h>

#include "patterns/runs/skip.h"

struct queue {
    struct timer earliest; /* Of the matches' times. It may be early. */
    GTree *matches;        /* By start, and then by arrival. */
    uint64_t arrivals, removals;
};

static int by_turn(const void *left, const void *right, void *unused) {
    (void)unused;
    const struct outcome *a = left, *b = right;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void queue_add(struct runner *runner, struct runs *runs, struct outcome match) {
    if (!runs->queue) runs->queue = alloc_zeroed(1, sizeof *runs->queue);
    struct queue *queue = runs->queue;
    if (!queue->matches) queue->matches = g_tree_new_full(by_turn, NULL, g_free, NULL);
    match.arrival = queue->arrivals++;
    trail_retain(match.trail);
    g_tree_insert(queue->matches, g_memdup2(&match, sizeof match), NULL);
    if (match.time < timers_due(&runner->queued, &queue->earliest))
        timers_set(&runner->queued, &queue->earliest, match.time);
}

/* The earliest time takes a scan to find, so in a long queue it lags until enough removals have paid for one.
 */
void queue_remove_first(struct runner *runner, struct runs *runs) {
    enum { SCANNED_PER_REMOVAL = 32 };
    struct queue *queue = runs->queue;
    const struct outcome *first = g_tree_node_key(queue_first(runs));
    trail_discard(runner, first->trail);
    g_tree_remove(queue->matches, first);
    if (++queue->removals * SCANNED_PER_REMOVAL < runs_queued(runs)) return;
    event_time earliest = TIME_MAX;
    for (GTreeNode *node = queue_first(runs); node; node = g_tree_node_next(node))
        earliest = time_min(earliest, ((const struct outcome *)g_tree_node_key(node))->time);
    timers_set(&runner->queued, &queue->earliest, earliest);
    queue->removals = 0;
    if (runs_queued(runs)) return;
    g_tree_unref(queue->matches);
    free(g_steal_pointer(&runs->queue));
}

GTreeNode *queue_first(const struct runs *runs) {
    return runs->queue ? g_tree_node_first(runs->queue->matches) : NULL;
}

size_t runs_queued(const struct runs *runs) {
    return runs->queue ? (size_t)g_tree_nnodes(runs->queue->matches) : 0;
}
