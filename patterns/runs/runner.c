#include "patterns/runs/runner.h"

#include <stdlib.h>

static const char *const path_names[PATH_COUNT] = {"indexed_runs", "lazy_loop", "shared_loop", "lazy_runs"};

struct runner *runner_new(struct workspace *work, struct fast_paths *fast_paths, result_handler *handler,
                          void *context) {
    struct runner *runner = alloc_bytes(sizeof *runner);
    *runner = (struct runner){.work = work, .handler = handler, .context = context, .fast_paths = fast_paths};
    runner->limits.runs_max = SIZE_MAX;
    for (size_t i = 0; i < PATH_COUNT; i++) runner->is_on[i] = fast_path_is_on(fast_paths, path_names[i]);
    return runner;
}

void runner_set_limits(struct runner *runner, struct run_limits limits) {
    runner->limits = limits;
}

void runner_free(struct runner *runner) {
    for (size_t i = 0; i < PATH_COUNT; i++)
        fast_path_add_uses(runner->fast_paths, path_names[i], runner->uses[i]);
    runner_collect(runner);
    timers_fini(&runner->queued);
    buffer_fini(&runner->made);
    buffer_fini(&runner->nodes);
    buffer_fini(&runner->frames);
    free(runner->completed.items);
    free(runner->timed_out.items);
    free(runner->empty);
    free(runner->candidates);
    free(runner);
}

event_time runner_earliest_queued(const struct runner *runner) {
    return timers_first(&runner->queued).due;
}

/* The trails are walked side by side, so that their cache misses overlap. */
void runner_collect(struct runner *runner) {
    struct event *events[DISCARDED_MAX];
    struct trail **trails = runner->discarded;
    for (size_t count = runner->discarded_count, left; count; count = left) {
        size_t event_count = left = 0;
        for (size_t i = 0; i < count; i++) {
            struct trail *trail = trails[i];
            if (--trail->references) continue;
            prefetch(&trail->event->size);
            prefetch(trail->earlier);
            events[event_count++] = trail->event;
            trails[left] = trail->earlier;
            left += trail->earlier != NULL;
            pool_give(&runner->work->pool, trail, sizeof *trail);
        }
        for (size_t i = 0; i < event_count; i++) event_release(&runner->work->pool, events[i]);
    }
    runner->discarded_count = 0;
}

static int by_number(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

void candidates_sort(struct runner *runner) {
    if (runner->candidate_count < 2) return;
    qsort(runner->candidates, runner->candidate_count, sizeof *runner->candidates, by_number);
    size_t kept = 1;
    for (size_t i = 1; i < runner->candidate_count; i++) {
        if (runner->candidates[i] != runner->candidates[kept - 1])
            runner->candidates[kept++] = runner->candidates[i];
    }
    runner->candidate_count = kept;
}

void outcomes_add(struct outcomes *outcomes, struct outcome outcome) {
    outcomes->items =
        alloc_reserve(outcomes->items, &outcomes->capacity, outcomes->count + 1, sizeof outcome);
    outcomes->items[outcomes->count++] = outcome;
    trail_retain(outcome.trail);
}

void outcomes_clear(struct pool *pool, struct outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) trail_release(pool, outcomes->items[i].trail);
    outcomes->count = 0;
}
