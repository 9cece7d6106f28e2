/* Decides which completed matches and timeouts are reported, in what order, and which runs each discards. */
#ifndef WEIR_PATTERNS_RUNS_SKIP_H
#define WEIR_PATTERNS_RUNS_SKIP_H

#include <glib.h>

#include "patterns/runs/list.h"

/* Reports the runner's outcomes, and those that were queued, as the rule's skip mode has it. */
void report_outcomes(struct runner *runner, struct runs *runs, void *owner);

/* ---- queue.c */

/* The match goes after those that start no later. */
void queue_add(struct runner *runner, struct runs *runs, struct outcome match);
/* Its key is the outcome. NULL if there is no queue. */
GTreeNode *queue_first(const struct runs *runs);
/* Removing the last match frees the queue. */
void queue_remove_first(struct runner *runner, struct runs *runs);

/* ---- order.c */

/* Zero for equal (step, event) lists, whichever ways made them. */
int compare_lists(const struct trail *a, const struct trail *b);
/* Sorts matches, or timeouts, into the order in which they are considered, and leaves one of each list. */
void outcomes_order(struct pool *pool, const struct rule *rule, struct outcomes *outcomes, bool are_timeouts);
/* Leaves one of each set of runs that have equal lists and states. */
void merge_equal_runs(struct pool *pool, size_t size, struct buffer *items);

#endif
