#include "patterns/runs/budget.h"

#include "patterns/runs/event_log.h"
#include "patterns/runs/transition.h"

static const event_time OVERLOAD_MAX = 60 * MINUTE;

void budget_settle(const struct runner *runner, struct runs *runs) {
    uint64_t owed = runs->debt + runner->spent, per_event = budget_per_event(runner);
    runs->debt = owed > per_event ? MIN(owed - per_event, per_event * RESERVE_EVENTS) : 0;
}

void budget_end(struct runner *runner, struct runs *runs, void *owner) {
    if (budget_is_exceeded(runner) && runs_count(runs)) {
        overload_begin(runner, runs, OVERLOAD_WORK, runs_count(runs), owner);
    } else if (runner->spent) {
        budget_settle(runner, runs);
    }
}

void overload_begin(struct runner *runner, struct runs *runs, enum overload cause, size_t count,
                    void *owner) {
    outcomes_clear(&runner->work->pool, &runner->completed);
    outcomes_clear(&runner->work->pool, &runner->timed_out);
    runner->limits.on_loss(runner->context, owner, cause, count);
    runs_clear(runner, runs, owner);
    runs->wants = 0;
    runs->overload = cause;
    runs->overloaded_until =
        time_add(runner->work->evaluator->now, time_min(runs->plan->within, OVERLOAD_MAX));
}

void overload_feed(struct runner *runner, const struct runs *runs, uint64_t gates, void *owner) {
    if (!(gates & runs->plan->start_gates)) return;
    uint64_t ways = transition_of(runner, runs, empty_run(runner, runs), gates).took;
    if (ways)
        runner->limits.on_loss(runner->context, owner, runs->overload, (size_t)__builtin_popcountll(ways));
}

bool runs_are_overloaded(const struct runs *runs) {
    return runs->overload;
}

bool runs_are_needed(const struct runs *runs) {
    return runs_count(runs) || (runs->overload && !runs->plan->is_retiring);
}

bool runs_are_metered(const struct runs *runs) {
    if (runs->log) return log_length(runs->log) > UNMETERED_RUNS_MAX;
    return runs_count(runs) > UNMETERED_RUNS_MAX || (runs->plan->walks_trails && runs->count);
}
