/* A key's budget of work, and the overload of a key that exceeds it or has too many runs.
 *
 * The budget is a token bucket. Each event that concerns the key adds the same amount, up to a reserve, and
 * the work that it causes is taken out. A key keeps only its debt, which is what the bucket lacks.
 *
 * A charge depends only on the rule and the events. An index comes and goes with restarts, so an event is
 * charged for the runs that an index would lead it to, whether or not the key has one. */
#ifndef WEIR_PATTERNS_RUNS_BUDGET_H
#define WEIR_PATTERNS_RUNS_BUDGET_H

#include <sys/param.h>

#include "patterns/runs/list.h"

/* The limit is in visits. These keep the rough proportions of their times. */
enum {
    COST_VISIT = 16,   /* A run is tried against an event. */
    COST_MAKE = 16,    /* A run takes one. */
    COST_RECALL = 16,  /* `distinct` or `values` reads one event of a trail. */
    COST_PASS_OVER = 2 /* A run or a logged event is passed over for its gates. */
};

enum { RESERVE_EVENTS = 1000 };

/* A key with no more runs than this cannot cost much. It is not charged, and has no debt. */
enum { UNMETERED_RUNS_MAX = 64 };

static inline uint64_t budget_per_event(const struct runner *runner) {
    return (uint64_t)runner->limits.work * COST_VISIT;
}

/* Before an event or a deadline. */
static inline void budget_begin(struct runner *runner, const struct runs *runs) {
    runner->spent = 0;
    uint64_t per_event = budget_per_event(runner), reserve = per_event * RESERVE_EVENTS;
    runner->allowed = per_event ? per_event + reserve - MIN(runs->debt, reserve) : UINT64_MAX / 2;
}

static inline bool budget_is_exceeded(const struct runner *runner) {
    return runner->spent > runner->allowed;
}

/* After an event or a deadline that has not exceeded it. */
void budget_settle(const struct runner *runner, struct runs *runs);

/* That, or an overload, for a key whose outcomes have been reported. */
void budget_end(struct runner *runner, struct runs *runs, void *owner);

/* Drops the runs, and the outcomes that have yet to be reported. `count` is how many runs that loses. */
void overload_begin(struct runner *runner, struct runs *runs, enum overload cause, size_t count, void *owner);
/* In the place of runs_feed(). */
void overload_feed(struct runner *runner, const struct runs *runs, uint64_t gates, void *owner);

static inline void overload_if_too_many(struct runner *runner, struct runs *runs, void *owner) {
    if (runs_count(runs) > runner->limits.runs_max)
        overload_begin(runner, runs, OVERLOAD_RUNS, runs_count(runs), owner);
}

#endif
