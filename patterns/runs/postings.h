/* An inverted index from what runs wait for to their starts. A posting is only a hint:
 * its run may be gone, or have no use for the event. So none is ever deleted by itself. A look-up consumes
 * the postings that it finds, and the owner starts afresh when most are stale. */
#ifndef WEIR_PATTERNS_RUNS_POSTINGS_H
#define WEIR_PATTERNS_RUNS_POSTINGS_H

#include "patterns/runs/list.h"

/* Equal for values that are equal, as 42, 42.0 and "42" are. */
uint64_t hash_of_value(struct value value);

struct postings;

struct postings *postings_new(struct runner *runner, const struct rule *rule);
void postings_free(struct runner *runner, struct postings *postings);
size_t postings_count(const struct postings *postings);

/* Posts the run's start under the gates that it always wants, and the look-ups of its open ways and guards.
 */
void postings_add_run(struct runner *runner, struct postings *postings, const struct rule *rule,
                      const struct run *run);
void postings_add_event(struct runner *runner, struct postings *postings, uint64_t tick, uint64_t start);

/* Sets the runner's candidates to starts among which are all that have a use for the current event. False
 * if only a scan can find those. */
bool postings_take_runs(struct runner *runner, struct postings *postings, const struct step *steps,
                        uint64_t gates);
/* Whether postings would lead the current event to the run. It needs none, and ignores stale ones. */
bool postings_lead_to(struct runner *runner, const struct rule *rule, const struct run *run, uint64_t gates);
/* Adds to the candidates. */
void postings_take_event(struct runner *runner, struct postings *postings, uint64_t tick);

#endif
