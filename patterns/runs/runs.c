/* A key's runs from their plan to their end, apart from what events do to them. */
#include "patterns/runs/runs.h"

#include <sys/param.h>

#include "patterns/runs/budget.h"
#include "patterns/runs/index.h"
#include "patterns/runs/lazy_runs.h"
#include "patterns/runs/loops.h"
#include "patterns/runs/skip.h"
#include "patterns/runs/transition.h"

enum { PREFETCH_BYTES_MAX = 2048 };

static void plan_opening(struct run_plan *plan, const struct rule *rule) {
    const struct state *empty = rule->automaton.states, *first = &rule->automaton.states[empty->ways->target];
    const struct step *step = &rule->steps[empty->ways->step];
    if (empty->way_count != 1 || empty->guard_count || rule->unless.gate || rule->register_count ||
        plan->has_gaps || step->where.rest || step->until.gate || step->group_until_count || first->completes)
        return;
    plan->opening.wants = first->wants;
    plan->opening.open = state_all_ways(first);
    plan->opening.state = empty->ways->target;
    plan->opening.step = empty->ways->step;
    bool expires_quietly =
        !rule->ir->timeout_alert && !element_is_negation(element_last_child(rule->ir->pattern));
    if (plan->start_gates && expires_quietly && plan->within != TIME_MAX)
        plan->single_gates =
            plan->loop_form == LOOP_LAZY ? rule->automaton.wants : plan->start_gates | first->wants;
}

static void plan_late_events(struct run_plan *plan, const struct rule *rule) {
    const struct state *states = rule->automaton.states;
    plan->has_one_step = true;
    plan->guard_gates = rule->unless.gate;
    for (const struct state *state = states; state < states + rule->automaton.state_count; state++) {
        plan->has_one_step &= state == states || !state->way_count;
        for (uint32_t i = 0; i < state->guard_count; i++)
            plan->guard_gates |= rule->steps[state->guards[i]].where.gate;
    }
}

struct run_plan run_plan_of(const struct runner *runner, const struct rule *rule, bool is_retiring) {
    struct run_plan plan = {.rule = rule, .within = rule->ir->within, .is_retiring = is_retiring};
    plan.run_size = (uint32_t)(sizeof(struct run) + rule->register_count * sizeof(struct value));
    if (!rule->ir->pattern) return plan;
    plan.has_gaps = rule->automaton.has_gaps;
    plan.walks_trails = rule->walks_trails;
    plan.start_gates = is_retiring ? 0 : rule->automaton.states[0].wants;
    plan.may_index = runner->is_on[PATH_INDEX] && !plan.has_gaps;
    if (runner->is_on[PATH_LAZY_LOOP] && rule->automaton.has_lazy_loop) plan.loop_form = LOOP_LAZY;
    plan.may_log = runner->is_on[PATH_LAZY_RUNS] && rule->search;
    if (runner->is_on[PATH_SHARED_LOOP] && !plan.may_log && shared_loop_suits(rule))
        plan.loop_form = LOOP_SHARED;
    plan_opening(&plan, rule);
    plan_late_events(&plan, rule);
    return plan;
}

size_t runs_size(const struct run_plan *plan) {
    return sizeof(struct runs) + plan->run_size;
}

void runs_init(struct runs *runs, const struct run_plan *plan, bool is_traced) {
    *runs = (struct runs){.plan = plan,
                          .items = (char *)(runs + 1),
                          .capacity = 1,
                          .loop_form = is_traced ? LOOP_PLAIN : plan->loop_form,
                          .is_traced = is_traced};
}

static void drop_all(struct runner *runner, struct runs *runs) {
    if (runs->log) lazy_runs_drop(runner, runs);
    runs->implied = 0;
    if (runs->count) list_drop(runner, runs, runs->count);
    if (runs->index) index_drop(runner, runs);
}

void runs_fini(struct runner *runner, struct runs *runs) {
    drop_all(runner, runs);
    while (runs->queue) queue_remove_first(runner, runs);
    list_fini(&runner->work->pool, runs);
}

void runs_clear(struct runner *runner, struct runs *runs, void *owner) {
    drop_all(runner, runs);
    if (runs->queue) report_outcomes(runner, runs, owner);
}

static void expire_log(struct runner *runner, struct runs *runs, event_time time, void *owner) {
    if (runs_deadline(runs) > time) return;
    budget_begin(runner, runs);
    lazy_runs_expire(runner, runs, time);
    report_outcomes(runner, runs, owner);
    budget_end(runner, runs, owner);
}

void runs_expire(struct runner *runner, struct runs *runs, event_time time, void *owner) {
    if (runs->overload && runs->overloaded_until <= time) {
        runs->overload = OVERLOAD_NONE;
        runs->debt = 0;
    }
    if (runs->log) {
        expire_log(runner, runs, time, owner);
        return;
    }
    if (runs->implied && runs_deadline(runs) > time) return;
    if (runs->implied) shared_loop_expand(runner, runs);
    size_t seen = 0;
    for (; seen < runs->count; seen++) {
        struct run *run = run_at(runs, seen);
        if (run_deadline(runs->plan->rule, run) <= time) {
            run_expire(runner, runs, run, time);
        } else if (!runs->plan->has_gaps) {
            break;
        }
    }
    list_sweep(runner, runs, seen);
    if (runner->completed.count || runner->timed_out.count || runs->queue)
        report_outcomes(runner, runs, owner);
}

size_t runs_count(const struct runs *runs) {
    return runs->log ? log_count(runs->log, ENTRY_STARTS) : list_live(runs) + runs->implied;
}

uint64_t runs_gates(const struct runs *runs) {
    return runs->wants;
}

event_time runs_start_time(const struct runs *runs) {
    return runs->log ? log_at(runs->log, 0)->event->time : run_at(runs, 0)->start_time;
}

/* With no gaps, deadlines come in the order of starts, so only the front needs a look. */
event_time runs_deadline(const struct runs *runs) {
    if (runs->overload) return runs->overloaded_until;
    if (runs->log) return lazy_runs_deadline(runs);
    if (runs->count && !runs->plan->has_gaps) return time_add(runs_start_time(runs), runs->plan->within);
    event_time earliest = TIME_MAX;
    for (size_t i = 0; i < runs->count; i++)
        earliest = time_min(earliest, run_deadline(runs->plan->rule, run_at(runs, i)));
    return earliest;
}

void runs_prefetch(const struct runs *runs, uint64_t gates) {
    if (!(runs->wants & gates) || runs->index || runs->log) return;
    prefetch_lines(run_at(runs, 0),
                   MIN(((size_t)runs->count + 1) * runs->plan->run_size, PREFETCH_BYTES_MAX));
}

void runs_prefetch_oldest(const struct runs *runs, unsigned depth) {
    if (!runs->count) return;
    if (depth == 1) prefetch_lines(run_at(runs, 0), 2 * LINE_BYTES);
    if (depth == 2) prefetch_lines(run_at(runs, 0)->trail, 2 * LINE_BYTES);
    if (depth == 3) prefetch_lines(run_at(runs, 0)->trail->event, EVENT_BYTES_PREFETCHED);
}
