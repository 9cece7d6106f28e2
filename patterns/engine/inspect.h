/* Shows what a matcher holds, and changes no result. */
#ifndef WEIR_PATTERNS_ENGINE_INSPECT_H
#define WEIR_PATTERNS_ENGINE_INSPECT_H

#include "base/time/clock.h"
#include "patterns/engine/matcher.h"

/* From then on it counts events, and times a sample of them by the clock. It comes before the first list of
 * active rules.
 */
void matcher_measure(struct matcher *matcher, const struct clock *clock);

struct member_counts {
    uint64_t keys, partials, incidents;
    uint64_t events, cost; /* Since they were last taken. The cost is in nanoseconds. */
};

/* The member must be one of its list of active rules's. */
struct member_counts matcher_counts(struct matcher *matcher, const struct member *member);
/* The same, and starts the events and the cost again. */
struct member_counts matcher_take_counts(struct matcher *matcher, const struct member *member);

struct step_counts {
    uint64_t events, partials;
};

/* Adds to the counts of each step of the member that has this serial, if there is one. With many keys the
 * partial matches are estimated from a sample. */
void matcher_count_steps(struct matcher *matcher, uint32_t serial, struct step_counts *counts);

enum { PARTIALS_SHOWN_MAX = 100, PAIRS_SHOWN_MAX = 100 };

struct partial_view {
    const struct rule *rule;
    const struct state *state;
    uint64_t open;
    event_time start_time, deadline;
    size_t length, shown_count;
    const struct trail *const *shown; /* Its last (step, event) pairs, in order. */
};

struct key_summary {
    size_t partials, queued, window_events;
    bool has_incident;
};

/* Adds to the summary, and shows the earliest partial matches. */
void matcher_view_key(struct matcher *matcher, const struct member *member, struct text key,
                      struct key_summary *summary,
                      void (*show)(void *context, const struct partial_view *view), void *context);
/* `memo` is that of the alert that opened the incident. */
void matcher_visit_incidents(const struct matcher *matcher, const struct member *member, uint64_t most,
                             void (*visit)(void *context, const struct rule *rule, struct text key,
                                           struct text memo),
                             void *context);

#endif
