/* The fast path "lazy_runs". A loop leaves a run for each of its starts and each of its lengths, though at
 * most one of them can win. So the key keeps only a log of its events (event_log.h), and its runs are
 * searched for (search.h) when an event or a deadline may complete one:
 *
 *     the log:   f1 f2 f3        stands for:   f1   f1 f2   f1 f2 f3   f2   f2 f3   f3
 *
 * The first entry always starts a run that has not ended, unless a gap has ended it lately. A key has either
 * a log or a list of runs, and each start of a log counts as one run. */
#ifndef WEIR_PATTERNS_RUNS_LAZY_RUNS_H
#define WEIR_PATTERNS_RUNS_LAZY_RUNS_H

#include "patterns/runs/event_log.h"
#include "patterns/runs/list.h"

/* Before an event: gives the key a log, if its rule has a use for one and it has no more than a start. */
void lazy_runs_review(struct runner *runner, struct runs *runs);

/* The rest are for a key that has a log. These two leave their outcome to be reported, even if they go on to
 * exceed the budget. */
void lazy_runs_feed(struct runner *runner, struct runs *runs, uint64_t gates);
void lazy_runs_expire(struct runner *runner, struct runs *runs, event_time time);
event_time lazy_runs_deadline(const struct runs *runs);

/* Puts the runs into the list, and frees the log. It changes nothing if that exceeds the budget. */
void lazy_runs_expand(struct runner *runner, struct runs *runs);
void lazy_runs_drop(struct runner *runner, struct runs *runs);

#endif
