/* Shows what a matcher holds, and changes no result. */
#ifndef WEIR_PATTERNS_ENGINE_INSPECT_H
#define WEIR_PATTERNS_ENGINE_INSPECT_H

#include "patterns/engine/matcher.h"
#include "patterns/runs/runs.h"

struct member_counts {
    uint64_t keys, partials, incidents;
    uint64_t events, cost; /* Since they were last taken. The cost is in nanoseconds. */
};

/* The member must be one of the active rules. */
struct member_counts matcher_take_counts(struct matcher *matcher, const struct member *member);

struct step_counts {
    uint64_t events, partials;
};

/* Adds to the counts of each step of the member that has this serial, if there is one. With many keys the
 * partial matches are estimated from a sample. */
void matcher_count_steps(struct matcher *matcher, uint32_t serial, struct step_counts *counts);

struct key_summary {
    size_t partials, queued, window_events;
    bool has_incident;
};

/* Adds to the summary, and shows the earliest partial matches. */
void matcher_view_key(struct matcher *matcher, const struct member *member, struct text name,
                      struct key_summary *summary, view_handler *show, void *context);
/* `memo` is that of the alert that opened the incident. */
typedef void incident_visitor(void *context, const struct rule *rule, struct text key, struct text memo);
/* Visits at most so many, and returns how many are open. */
uint64_t matcher_visit_incidents(struct matcher *matcher, const struct member *member, uint64_t most,
                                 incident_visitor *visit, void *context);

#endif
