/* Two fast paths for patterns that start with a loop, in which every event of the loop also starts a run. A
 * rule takes at most one of them. */
#ifndef WEIR_PATTERNS_RUNS_LOOPS_H
#define WEIR_PATTERNS_RUNS_LOOPS_H

#include "patterns/runs/list.h"

/* ---- "lazy_loop" */

/* True if the current event has to be tried against the runs, which are then ready for it. */
bool lazy_loop_prepare(struct runner *runner, struct runs *runs, uint64_t gates);
/* The run has yet to take the last events of the runs from this index on. */
size_t lazy_loop_untaken(const struct runs *runs, const struct run *run);

/* ---- "shared_loop" */

bool shared_loop_suits(const struct rule *rule);
/* True if that is all that the current event does to the runs. If not, no run is left implied, and the event
 * has yet to be tried against the list. */
bool shared_loop_feed(struct runner *runner, struct runs *runs, uint64_t gates);
/* Puts the implied runs, if there are any, into the list. */
void shared_loop_expand(struct runner *runner, struct runs *runs);

#endif
