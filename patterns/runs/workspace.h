/* What a matcher shares with the runs, monitors and store that it drives. It belongs to one task. */
#ifndef WEIR_PATTERNS_RUNS_WORKSPACE_H
#define WEIR_PATTERNS_RUNS_WORKSPACE_H

#include "patterns/runs/trace.h"

struct workspace {
    struct pool pool; /* For all that counts against the memory limit. */
    struct evaluator *evaluator;
    const struct tracer *tracer; /* Nearly always NULL. */
    const struct event *event;   /* The current event, which is borrowed; NULL at a deadline. */
    struct event *copy;          /* NULL until something keeps that event. */
    uint64_t event_number;       /* Of the current event, from 1. */
};

/* The one lasting copy of the current event. Whoever keeps it adds a reference. */
static inline struct event *workspace_event(struct workspace *work) {
    if (!work->copy) work->copy = event_copy(&work->pool, work->event);
    return work->copy;
}

static inline void workspace_begin(struct workspace *work, const struct event *event) {
    work->event = work->evaluator->event = event;
    work->evaluator->now = event->time;
    work->event_number++;
}

static inline void workspace_end(struct workspace *work) {
    if (work->copy) event_release(&work->pool, work->copy);
    work->event = work->copy = NULL;
}

#endif
