#include "patterns/runs/transition.h"

#include <stdlib.h>

struct trial {
    struct runner *runner;
    const struct runs *runs;
    const struct rule *rule;
    uint64_t gates;
};

static inline bool holds(const struct trial *trial, const struct condition *condition) {
    return (trial->gates & condition->gate) &&
           (!condition->rest || evaluate_condition(trial->runner->work->evaluator, condition->rest));
}

static bool is_forbidden(const struct trial *trial, const struct run *run, const struct state *state) {
    for (uint32_t i = 0; i < state->guard_count; i++) {
        const struct step *guard = &trial->rule->steps[state->guards[i]];
        if ((run->untouched || !guard->only_next) && holds(trial, &guard->where)) {
            trace(trial->runner, trial->runs, TRACE_FORBIDDEN, run->trail, state->guards[i]);
            return true;
        }
    }
    if (!holds(trial, &trial->rule->unless)) return false;
    trace(trial->runner, trial->runs, TRACE_FORBIDDEN, run->trail, UINT32_MAX);
    return true;
}

static bool ends_group(const struct trial *trial, const struct step *step) {
    for (size_t i = 0; i < step->group_until_count; i++) {
        if (holds(trial, &step->group_untils[i])) return true;
    }
    return false;
}

/* Tries each open way in order. */
static struct transition try_ways(const struct trial *trial, const struct run *run,
                                  const struct state *state) {
    struct transition transition = {0};
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        uint64_t bit = ways & -ways;
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        const struct step *step = &trial->rule->steps[way->step];
        if (way->yields_to & transition.took) continue;
        if (way->kind == WAY_SILENCE) transition.open |= bit;
        transition.completes |= way->kind == WAY_ONE_MORE;
        if (way->kind >= WAY_SILENCE || ends_group(trial, step)) continue;

        bool stopped = holds(trial, &step->until);
        if (stopped && way->repeats) continue;
        bool fits = holds(trial, &step->where);
        if (way->kind == WAY_THEN_ANY || (way->kind == WAY_THEN && !fits)) transition.open |= bit;
        if (fits && !stopped) transition.took |= bit;
    }
    if ((transition.took & 1) && state->ways[0].supersedes) transition.open = 0;
    return transition;
}

struct transition transition_of(struct runner *runner, const struct runs *runs, const struct run *run,
                                uint64_t gates) {
    const struct trial trial = {runner, runs, runs->plan->rule, gates};
    const struct state *state = run_state(trial.rule, run);
    runner->work->evaluator->trail = run->trail;
    runner->work->evaluator->registers = run->registers;
    bool forbidden = is_forbidden(&trial, run, state);
    struct transition transition = forbidden ? (struct transition){0} : try_ways(&trial, run, state);
    if (!forbidden && transition_is_fatal(transition) && run->trail)
        trace(runner, runs, TRACE_BROKEN, run->trail, 0);
    evaluator_forget(runner->work->evaluator);
    return transition;
}

bool run_is_forbidden(struct runner *runner, const struct runs *runs, const struct run *run, uint64_t gates) {
    const struct trial trial = {runner, runs, runs->plan->rule, gates};
    runner->work->evaluator->trail = run->trail;
    runner->work->evaluator->registers = run->registers;
    bool forbidden = is_forbidden(&trial, run, run_state(trial.rule, run));
    evaluator_forget(runner->work->evaluator);
    return forbidden;
}

const struct run *empty_run(struct runner *runner, const struct runs *runs) {
    if (runner->empty_size < runs->plan->run_size) {
        free(runner->empty);
        runner->empty = alloc_zeroed(1, runs->plan->run_size);
        runner->empty_size = runs->plan->run_size;
    }
    runner->empty->start = runs->tick;
    runner->empty->start_time = runner->work->event->time;
    runner->empty->open = state_all_ways(runs->plan->rule->automaton.states);
    runner->empty->is_placeholder = runs->plan->is_retiring;
    return runner->empty;
}

void run_repeat(struct runner *runner, const struct rule *rule, struct run *run, struct event *event,
                uint64_t tick) {
    const struct way *way = run_state(rule, run)->ways;
    run->trail =
        trail_retain(trail_extend(&runner->work->pool, run->trail, ++run->length, event, tick, way->step, 0));
    run->state = way->target;
    run->open = state_all_ways(run_state(rule, run));
    update_registers(&rule->steps[way->step], run);
}

event_time way_deadline(const struct rule *rule, const struct run *run, const struct way *way) {
    event_time deadline = time_add(run->start_time, rule->ir->within);
    return way->gap == TIME_MAX ? deadline : time_min(deadline, time_add(run->trail->event->time, way->gap));
}

event_time run_deadline(const struct rule *rule, const struct run *run) {
    event_time deadline = time_add(run->start_time, rule->ir->within);
    if (!rule->automaton.has_gaps) return deadline;
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        deadline =
            time_min(deadline, way_deadline(rule, run, &run_state(rule, run)->ways[__builtin_ctzll(ways)]));
    }
    return deadline;
}

void run_expire(struct runner *runner, const struct runs *runs, struct run *run, event_time time) {
    const struct rule *rule = runs->plan->rule;
    struct outcome outcome = {run->trail, run->start, time, true, run->silenced, false, 0};
    bool was_waiting = false;
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        int index = __builtin_ctzll(ways);
        const struct way *way = &run_state(rule, run)->ways[index];
        if (way_deadline(rule, run, way) > time) continue;
        run->open &= ~(UINT64_C(1) << index);
        was_waiting |= way->kind != WAY_SILENCE;
        if (way->kind == WAY_SILENCE) outcomes_add(&runner->completed, outcome);
    }
    if (run->open || !was_waiting) return;
    trace(runner, runs, TRACE_EXPIRED, run->trail, 0);
    if (rule->ir->timeout_alert) outcomes_add(&runner->timed_out, outcome);
}
