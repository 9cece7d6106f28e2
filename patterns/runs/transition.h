/* What an event or the passing of time does to one run. */
#ifndef WEIR_PATTERNS_RUNS_TRANSITION_H
#define WEIR_PATTERNS_RUNS_TRANSITION_H

#include "patterns/eval/aggregate.h"
#include "patterns/runs/list.h"

/* With a bit for each way. */
struct transition {
    uint64_t open, took;
    bool completes; /* The run is a match as it is. */
};

static inline bool transition_is_fatal(struct transition transition) {
    return !transition.open && !transition.took && !transition.completes;
}

/* For the current event. It leaves the run as it is. */
struct transition transition_of(struct runner *runner, const struct runs *runs, const struct run *run,
                                uint64_t gates);
/* Whether the current event fits one of its guards, or `unless`. */
bool run_is_forbidden(struct runner *runner, const struct runs *runs, const struct run *run, uint64_t gates);
/* The run that the current event may start a match from. It lasts until the next call. */
const struct run *empty_run(struct runner *runner, const struct runs *runs);

/* Has the run take the event by the first way of its state, whatever the conditions say. */
void run_repeat(struct runner *runner, const struct rule *rule, struct run *run, struct event *event,
                uint64_t tick);

event_time way_deadline(const struct rule *rule, const struct run *run, const struct way *way);
event_time run_deadline(const struct rule *rule, const struct run *run);
/* Closes the ways whose deadline has come, and adds the match or timeout that comes of it to the runner's. */
void run_expire(struct runner *runner, const struct runs *runs, struct run *run, event_time time);

/* For a run whose last event the step has just taken. */
static inline void update_registers(const struct step *step, struct run *run) {
    for (size_t i = 0; i < step->aggregate_count; i++) {
        aggregate_update(step->aggregates[i], run->registers + step->aggregates[i]->first_register,
                         run->trail->event);
    }
}

static inline void trace(const struct runner *runner, const struct runs *runs, enum trace_kind kind,
                         const struct trail *trail, uint32_t step) {
    if (__builtin_expect(runs->is_traced, 0)) runs_trace(runner->work, runs, kind, trail, step);
}

#endif
