/* Rules a search out at a constant cost, by totals over the whole log. If its failures name only three users,
 * no partial match has `distinct($fail.user) >= 5`. The totals are worked out from the log when they are
 * first needed, and follow it from then on. */
#ifndef WEIR_PATTERNS_RUNS_BOUNDS_H
#define WEIR_PATTERNS_RUNS_BOUNDS_H

#include "patterns/runs/event_log.h"

/* Whether the log has as many events as the steps before this one need. */
bool bounds_have_rounds(const struct search_plan *plan, const struct event_log *log, uint32_t step);
/* False if no run takes the current event, which is not yet logged, by the step. */
bool bounds_allow(struct workspace *work, const struct search_plan *plan, struct event_log *log,
                  uint32_t step);
/* Whether an event with these bits is to be ENTRY_IRREGULAR. */
bool bounds_are_broken_by(const struct search_plan *plan, const struct event *event, uint64_t bits);
/* Frees the log's totals, if it has any. */
void bounds_forget(struct pool *pool, struct event_log *log);

#endif
