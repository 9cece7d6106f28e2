/* Shows and counts a key's runs as they would be with no fast path, but for those of a log, which has one for
 * each start. */
#include <stdlib.h>

#include "patterns/runs/budget.h"
#include "patterns/runs/loops.h"
#include "patterns/runs/search.h"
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

struct viewer {
    const struct rule *rule;
    view_handler *show;
    void *context;
    size_t count;
};

static bool show_first(void *context, const struct run *run) {
    struct viewer *viewer = context;
    const struct trail *shown[PAIRS_SHOWN_MAX], **first = shown + PAIRS_SHOWN_MAX;
    for (const struct trail *pair = run->trail; pair && first > shown; pair = pair->earlier) *--first = pair;
    viewer->show(viewer->context,
                 &(struct partial_view){viewer->rule, run_state(viewer->rule, run), run->open,
                                        run->start_time, run_deadline(viewer->rule, run), run->length,
                                        (size_t)(shown + PAIRS_SHOWN_MAX - first), first});
    viewer->count++;
    return false;
}

/* It may take as long as an event may, but is not charged for. */
static void view_log(struct runner *runner, const struct runs *runs, struct viewer viewer) {
    budget_begin(runner, runs);
    for (size_t i = 0;
         i < log_length(runs->log) && viewer.count < PARTIALS_SHOWN_MAX && !budget_is_exceeded(runner); i++) {
        if (log_at(runs->log, i)->bits & ENTRY_STARTS)
            search_runs(runner, runs, &(struct run_visitor){show_first, &viewer, i, i + 1, false});
    }
}

void runs_view(struct runner *runner, struct runs *runs, view_handler *show, void *context) {
    if (runs->log) view_log(runner, runs, (struct viewer){runs->plan->rule, show, context, 0});
    shared_loop_expand(runner, runs);
    for (size_t i = 0, count = 0; i < runs->count && count < PARTIALS_SHOWN_MAX; i++) {
        if (!run_at(runs, i)->trail || run_at(runs, i)->is_placeholder) continue;
        const struct trail *shown[PAIRS_SHOWN_MAX];
        struct partial_view view = view_of(runs, i, shown);
        show(context, &view);
        count++;
    }
}

/* With no search, a start is taken to have come as far as any later entry leads. */
static void count_log_by_step(const struct search_plan *plan, const struct event_log *log, uint64_t *counts) {
    uint64_t steps = ((UINT64_C(1) << plan->step_count) - 1) & ~plan->negated, reached = 0;
    for (size_t i = log_length(log); i--;) {
        uint64_t bits = log_at(log, i)->bits;
        if (bits & ENTRY_STARTS) counts[63 - __builtin_clzll(reached | (bits & plan->starting) | 1)]++;
        if (!(bits & ENTRY_USED)) reached |= bits & steps;
    }
}

void runs_count_by_step(const struct runs *runs, uint64_t *counts) {
    if (runs->log) count_log_by_step(runs->plan->rule->search, runs->log, counts);
    for (size_t i = 0; i < runs->count; i++) {
        if (run_at(runs, i)->trail) counts[run_at(runs, i)->trail->step] += 1U + runs->implied;
    }
}

size_t runs_count_with_deadline(const struct runs *runs) {
    if (runs->log) return runs_deadline(runs) == TIME_MAX ? 0 : runs_count(runs);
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
