/* Shows and counts a key's runs as they would be with no fast path. */
#include <stdlib.h>

#include "patterns/runs/loops.h"
#include "patterns/runs/transition.h"

/* In a lazy loop, a run has in effect taken the events of all that came after it. */
static struct partial_view view_of(const struct runs *runs, size_t index,
                                   const struct trail *shown[PAIRS_SHOWN_MAX]) {
    const struct run *run = run_at(runs, index);
    const struct rule *rule = runs->plan->rule;
    size_t untaken = runs->loop_form == LOOP_LAZY ? lazy_loop_untaken(runs, run) : runs->count;
    struct partial_view view = {rule,
                                run_state(rule, run),
                                run->open,
                                run->start_time,
                                run_deadline(rule, run),
                                run->length + runs->count - untaken,
                                0,
                                NULL};
    for (size_t i = untaken; i < runs->count && !view.state->ways->supersedes; i++) {
        view.state = &rule->automaton.states[view.state->ways->target];
        view.open = state_all_ways(view.state);
    }
    const struct trail **first = shown + PAIRS_SHOWN_MAX;
    for (size_t i = runs->count; i > untaken && first > shown;) *--first = run_at(runs, --i)->trail;
    for (const struct trail *pair = run->trail; pair && first > shown; pair = pair->earlier) *--first = pair;
    view.shown = first;
    view.shown_count = (size_t)(shown + PAIRS_SHOWN_MAX - first);
    return view;
}

void runs_view(struct runner *runner, struct runs *runs, view_handler *show, void *context) {
    shared_loop_expand(runner, runs);
    for (size_t i = 0, count = 0; i < runs->count && count < PARTIALS_SHOWN_MAX; i++) {
        if (!run_at(runs, i)->trail || run_at(runs, i)->is_placeholder) continue;
        const struct trail *shown[PAIRS_SHOWN_MAX];
        struct partial_view view = view_of(runs, i, shown);
        show(context, &view);
        count++;
    }
}

void runs_count_by_step(const struct runs *runs, uint64_t *counts) {
    for (size_t i = 0; i < runs->count; i++) {
        if (run_at(runs, i)->trail) counts[run_at(runs, i)->trail->step] += 1U + runs->implied;
    }
}

size_t runs_count_with_deadline(const struct runs *runs) {
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (run_at(runs, i)->trail && run_deadline(runs->plan->rule, run_at(runs, i)) != TIME_MAX)
            count += 1U + runs->implied;
    }
    return count;
}

void runs_trace(const struct workspace *work, const struct runs *runs, enum trace_kind kind,
                const struct trail *trail, uint32_t step) {
    if (runs->is_traced)
        work->tracer->handle(work->tracer->context, runs->plan->rule, work->evaluator, kind, trail, step);
}

static void trace_ways(const struct workspace *work, const struct rule *rule, const struct run *run) {
    const struct state *state = run_state(rule, run);
    work->evaluator->trail = run->trail;
    work->evaluator->registers = run->registers;
    for (uint32_t i = 0; i < state->way_count; i++) {
        if ((run->open >> i & 1) && state->ways[i].kind < WAY_SILENCE)
            work->tracer->handle(work->tracer->context, rule, work->evaluator, TRACE_WAITING, run->trail,
                                 state->ways[i].step);
    }
}

void runs_trace_ways(const struct runner *runner, const struct run_plan *plan, const struct runs *runs) {
    for (size_t i = 0; runs && i < runs->count; i++) trace_ways(runner->work, plan->rule, run_at(runs, i));
    struct run *empty = alloc_zeroed(1, plan->run_size);
    empty->open = UINT64_MAX;
    if (!plan->is_retiring) trace_ways(runner->work, plan->rule, empty);
    free(empty);
}
