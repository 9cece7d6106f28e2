/* When the gaps of a log's runs call for a look at it. An absence must be found at the very end of its gap.
 * Other gaps only end runs, which any later search sees, so the log is merely trimmed when it falls silent.
 */
#ifndef WEIR_PATTERNS_RUNS_GAPS_H
#define WEIR_PATTERNS_RUNS_GAPS_H

#include "patterns/runs/event_log.h"

/* Sets the log's `absence_tick` and `next_gap_end`, once all up to that time has been dealt with. */
void gaps_review(const struct rule *rule, struct event_log *log, event_time now);
/* The earliest time at which a gap may complete a run, or TIME_MAX. */
event_time gaps_absence_deadline(const struct rule *rule, const struct event_log *log);
/* The first time after `now` at which a gap that began with the log's latest event ends, or TIME_MAX. */
event_time gaps_end_after_last(const struct rule *rule, const struct event_log *log, event_time now);

#endif
