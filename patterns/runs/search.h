/* Finds runs in a key's log by backtracking. It tries the starts from the earliest, and each run's ways in
 * their order, which is the order in which skipping prefers matches. Only the runs on the path from a start
 * to the one at hand exist at a time.
 *
 * A run is not tried if one that dominates it has been (see search_plan.h), so most searches take time in
 * proportion to the log. Gaps have run out as far as the evaluator's time. All charge the key's budget, and
 * find nothing once that is exceeded. */
#ifndef WEIR_PATTERNS_RUNS_SEARCH_H
#define WEIR_PATTERNS_RUNS_SEARCH_H

#include "patterns/runs/event_log.h"
#include "patterns/runs/list.h"

/* The first run that takes the last entry by the step, and is then a match if that step ends the pattern.
 * Returns a reference to its trail, or NULL. */
struct trail *search_taker(struct runner *runner, const struct runs *runs, uint32_t step);

/* The index of the first entry whose runs have not all ended, or the log's length. If the budget is exceeded,
 * that of the entry at which it was. */
size_t search_first_start(struct runner *runner, const struct runs *runs);

struct run_visitor {
    /* The run is borrowed, and has an open way. Returns false to end the search. */
    bool (*visit)(void *context, const struct run *run);
    void *context;
    size_t from, to; /* The entries whose starts it wants. */
    bool wants_dominated;
};

/* Visits runs in the order of preference, in which a longer one comes before its own beginning. */
void search_runs(struct runner *runner, const struct runs *runs, const struct run_visitor *visitor);

#endif
