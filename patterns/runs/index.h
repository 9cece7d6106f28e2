/* The fast path "indexed_runs", which spares an event the scan of a key that has many runs. */
#ifndef WEIR_PATTERNS_RUNS_INDEX_H
#define WEIR_PATTERNS_RUNS_INDEX_H

#include "patterns/runs/list.h"

/* Before an event: builds the index, rebuilds it or drops it, as the number of runs calls for. */
void index_review(struct runner *runner, struct runs *runs);
/* After a scan, in which the event has concerned so many runs. */
void index_note_scan(struct runs *runs, size_t concerned);
/* Also closes the list's holes. */
void index_drop(struct runner *runner, struct runs *runs);
/* For a run that is new, or whose start has been a candidate. */
void index_add(struct runner *runner, const struct runs *runs, const struct run *run);
/* Sets the runner's candidates to starts, in order, among which are all that have a use for the current
 * event. False, with the index dropped, if a scan would be quicker. */
bool index_find(struct runner *runner, struct runs *runs, uint64_t gates);
/* The same for the starts that share an event with a chosen match. */
void index_find_sharers(struct runner *runner, const struct runs *runs, const struct outcomes *matches);

#endif
