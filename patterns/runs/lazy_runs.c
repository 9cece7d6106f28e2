#include "patterns/runs/lazy_runs.h"

#include "patterns/runs/bounds.h"
#include "patterns/runs/budget.h"
#include "patterns/runs/gaps.h"
#include "patterns/runs/index.h"
#include "patterns/runs/search.h"
#include "patterns/runs/transition.h"

static const struct search_plan *plan_of(const struct runs *runs) {
    return runs->plan->rule->search;
}

static size_t last_index(const struct event_log *log) {
    return log_length(log) - 1;
}

static uint64_t all_steps(const struct search_plan *plan) {
    return (UINT64_C(1) << plan->step_count) - 1;
}

/* ---- Between a list and a log. */

static void append(struct runner *runner, struct runs *runs, struct event *event, uint64_t bits) {
    if (bounds_are_broken_by(plan_of(runs), event, bits)) bits |= ENTRY_IRREGULAR;
    log_append(&runner->work->pool, runs->log, event, bits);
    runner->spent += COST_MAKE;
}

static bool is_only_a_start(const struct runs *runs) {
    const struct run *run = run_at(runs, 0);
    return runs->count == 1 && run->length == 1 &&
           run->open == state_all_ways(run_state(runs->plan->rule, run));
}

/* Where a start can be compact, the first event makes a run, so that keys which have no second stay small.
 * A log cannot tell which gaps had run out before a late event set the clock back. */
void lazy_runs_review(struct runner *runner, struct runs *runs) {
    if (runs->log || runs->queue || runs->is_traced ||
        (runs->count ? !is_only_a_start(runs) : runs->plan->single_gates))
        return;
    if (runs->plan->has_gaps && (runs->count || runner->work->evaluator->delivered != TIME_MIN)) return;
    const struct search_plan *plan = plan_of(runs);
    runs->log = log_new(&runner->work->pool, plan->step_count, runs->tick + !runs->count);
    runs->wants = runs->plan->rule->automaton.wants;
    if (runs->count) {
        const struct run *run = run_at(runs, 0);
        append(runner, runs, run->trail->event,
               ENTRY_STARTS | (run->silenced ? ENTRY_TIMED_OUT : 0) | UINT64_C(1) << run->trail->step);
        runs->log->awaited = plan->steps[run->trail->step].followers;
        list_drop(runner, runs, 1);
    }
    if (runs->index) index_drop(runner, runs);
}

void lazy_runs_drop(struct runner *runner, struct runs *runs) {
    runs->tick = runs->log->first_tick + log_length(runs->log) - 1;
    bounds_forget(&runner->work->pool, runs->log);
    log_free(&runner->work->pool, runs->log);
    runs->log = NULL;
}

struct expansion {
    struct runner *runner;
    struct runs *runs;
};

static bool add_to_list(void *context, const struct run *run) {
    const struct expansion *expansion = context;
    trail_retain(run->trail);
    list_append(&expansion->runner->work->pool, expansion->runs, (const char *)run, 1);
    return true;
}

void lazy_runs_expand(struct runner *runner, struct runs *runs) {
    search_runs(runner, runs,
                &(struct run_visitor){add_to_list, &(struct expansion){runner, runs}, 0,
                                      log_length(runs->log), true});
    if (budget_is_exceeded(runner)) {
        list_drop(runner, runs, runs->count);
    } else {
        lazy_runs_drop(runner, runs);
    }
}

/* ---- Runs that end. */

static bool may_have_ended_starts(const struct runs *runs) {
    return log_count(runs->log, ENTRY_USED) ||
           (log_count(runs->log, ENTRY_STOPS) && !plan_of(runs)->has_lasting_starts);
}

/* Removes the entries before the first start that has a run left. */
static void trim(struct runner *runner, struct runs *runs, bool after_gap) {
    struct event_log *log = runs->log;
    if (!log_count(log, ENTRY_STARTS)) {
        lazy_runs_drop(runner, runs);
        return;
    }
    while (!(log_at(log, 0)->bits & ENTRY_STARTS)) log_remove_first(&runner->work->pool, log);
    if (!after_gap && !may_have_ended_starts(runs)) return;
    size_t ended = search_first_start(runner, runs);
    log->trimmed_length = log_length(log) - ended;
    if (ended == log_length(log)) {
        lazy_runs_drop(runner, runs);
    } else {
        while (ended--) log_remove_first(&runner->work->pool, log);
    }
}

/* Returns the tick of the trail's first event. */
static uint64_t change_entries(struct event_log *log, const struct trail *trail, uint64_t set,
                               uint64_t cleared) {
    for (;; trail = trail->earlier) {
        log_change(log, trail->tick - log->first_tick, set, cleared);
        if (!trail->earlier) return trail->tick;
    }
}

/* Takes the reference over. Under `past last` the match may have to wait, but the runs that start within it
 * cannot be sent whatever happens: any match that discards it ends later, and so discards them too. */
static void complete(struct runner *runner, struct runs *runs, struct trail *trail, event_time time,
                     bool at_deadline) {
    struct event_log *log = runs->log;
    bool is_disjoint = runs->plan->rule->ir->skip == SKIP_OVERLAPPING;
    uint64_t start = change_entries(log, trail, is_disjoint ? ENTRY_USED : 0, ENTRY_STARTS);
    for (uint64_t tick = start; tick < trail->tick && !is_disjoint; tick++)
        log_change(log, tick - log->first_tick, 0, ENTRY_STARTS);
    outcomes_add(&runner->completed,
                 (struct outcome){.trail = trail, .start = start, .time = time, .at_deadline = at_deadline});
    trail_release(&runner->work->pool, trail);
}

/* ---- Events. */

static bool holds(struct evaluator *evaluator, uint64_t passed, const struct expr *rest) {
    return passed && (!rest || evaluate_condition(evaluator, rest));
}

/* The current event's bits for those steps. */
static uint64_t test_steps(struct evaluator *evaluator, const struct rule *rule, uint64_t steps,
                           uint64_t gates) {
    uint64_t bits = 0;
    for (; steps; steps &= steps - 1) {
        int index = __builtin_ctzll(steps);
        const struct step *step = &rule->steps[index];
        if (holds(evaluator, gates & step->where.gate, rule->search->steps[index].common))
            bits |= steps & -steps;
        if (holds(evaluator, gates & step->until.gate, step->until.rest))
            bits |= (steps & -steps) << rule->search->step_count;
    }
    return bits;
}

static uint64_t without_ruled_out(struct runner *runner, const struct runs *runs, uint64_t bits) {
    const struct search_plan *plan = plan_of(runs);
    for (uint64_t steps = bits & all_steps(plan) & ~plan->starting & ~plan->negated; steps;
         steps &= steps - 1) {
        if (!bounds_allow(runner->work, plan, runs->log, (uint32_t)__builtin_ctzll(steps)))
            bits &= ~(steps & -steps);
    }
    return bits;
}

static bool has_taker(struct runner *runner, const struct runs *runs, uint32_t step) {
    struct trail *taker = search_taker(runner, runs, step);
    trail_release(&runner->work->pool, taker);
    return taker != NULL;
}

/* An entry that no run takes by a step loses that bit, so that later searches need not test it again. */
static void test_middle_steps(struct runner *runner, const struct runs *runs) {
    const struct search_plan *plan = plan_of(runs);
    size_t last = last_index(runs->log);
    uint64_t steps =
        log_at(runs->log, last)->bits & plan->reading_runs & ~plan->negated & all_steps(plan) >> 1;
    for (; steps; steps &= steps - 1) {
        if (!has_taker(runner, runs, (uint32_t)__builtin_ctzll(steps)))
            log_change(runs->log, last, 0, steps & -steps);
    }
}

/* True if the last entry completes a match. A run that it does not discard may have taken that entry too, and
 * has then ended. If no later search can tell, the runs go into the list. */
static bool test_last_step(struct runner *runner, struct runs *runs) {
    const struct search_plan *plan = plan_of(runs);
    const struct rule_ir *ir = runs->plan->rule->ir;
    struct event_log *log = runs->log;
    uint64_t bit = UINT64_C(1) << plan->last_step;
    if (plan->ends_in_absence || !(log_at(log, last_index(log))->bits & bit) ||
        log_count(log, bit) < plan->steps[plan->last_step].rounds_needed)
        return false;
    struct trail *match = search_taker(runner, runs, plan->last_step);
    if (match) complete(runner, runs, match, runner->work->event->time, false);
    bool ends_others = match && ir->skip == SKIP_OVERLAPPING;
    if (element_is_loop(ir->steps[plan->last_step]) || (ends_others && plan->replays_last_step)) return match;
    if (ends_others && has_taker(runner, runs, plan->last_step)) {
        lazy_runs_expand(runner, runs);
    } else {
        log_change(log, last_index(log), 0, bit);
    }
    return match;
}

/* Whether an event with these bits may end all runs of a start. */
static bool may_stop(const struct search_plan *plan, const struct event_log *log, uint64_t bits) {
    uint64_t previous = log_length(log) ? log_at(log, last_index(log))->bits : ENTRY_INTERRUPTED;
    return bits & (plan->negated | ~all_steps(plan)) ||
           (!(previous & ENTRY_INTERRUPTED) && previous & plan->needing_next & ~(bits & plan->endless_loops));
}

/* `then` ways close at an event that fits, and a guard that it fits ends the runs that have it. */
static void update_awaited(const struct search_plan *plan, struct event_log *log, uint64_t fitted,
                           uint64_t kept) {
    log->awaited &= ~fitted | plan->reading_runs;
    for (uint64_t steps = kept & all_steps(plan); steps; steps &= steps - 1)
        log->awaited |= plan->steps[__builtin_ctzll(steps)].followers;
}

/* Logs the current event unless it matters to no run. True if it completes a match. */
static bool take_event(struct runner *runner, struct runs *runs, uint64_t fitted, uint64_t bits) {
    const struct search_plan *plan = plan_of(runs);
    struct event_log *log = runs->log;
    bool completes = false;
    if (bits) {
        if (!runs->plan->is_retiring && bits & plan->starting & ~(bits >> plan->step_count))
            bits |= ENTRY_STARTS;
        append(runner, runs, workspace_event(runner->work), bits);
        test_middle_steps(runner, runs);
        completes = test_last_step(runner, runs);
        if (!runs->log) return completes;
        bits = log_at(log, last_index(log))->bits & ~ENTRY_IRREGULAR;
        if (!bits && !completes) log_remove_last(&runner->work->pool, log);
    }
    if (!bits && plan->has_next && log_length(log)) log_change(log, last_index(log), ENTRY_INTERRUPTED, 0);
    update_awaited(plan, log, fitted, bits);
    return completes;
}

void lazy_runs_feed(struct runner *runner, struct runs *runs, uint64_t gates) {
    const struct rule *rule = runs->plan->rule;
    const struct search_plan *plan = rule->search;
    struct evaluator *evaluator = runner->work->evaluator;
    runner->uses[PATH_LAZY_RUNS]++;
    bool cancels = holds(evaluator, gates & rule->unless.gate, rule->unless.rest);
    uint64_t steps = cancels ? 0 : runs->log->awaited | (runs->plan->is_retiring ? 0 : plan->starting),
             fitted = test_steps(evaluator, rule, steps, gates);
    evaluator_forget(evaluator);
    if (cancels) {
        lazy_runs_drop(runner, runs);
        return;
    }
    uint64_t bits = without_ruled_out(runner, runs, fitted);
    bool stops = may_stop(plan, runs->log, bits), completes = take_event(runner, runs, fitted, bits);
    if (!runs->log) return;
    if (stops && log_length(runs->log)) log_change(runs->log, last_index(runs->log), ENTRY_STOPS, 0);
    bool has_doubled = runs->plan->has_gaps && log_length(runs->log) > 2 * runs->log->trimmed_length + 1;
    if (stops || completes || has_doubled || !log_count(runs->log, ENTRY_STARTS))
        trim(runner, runs, has_doubled);
    if (runs->log && runs->plan->has_gaps) gaps_review(rule, runs->log, evaluator->now);
}

/* ---- Deadlines. */

struct choice {
    const struct rule *rule;
    struct pool *pool;
    event_time time;
    struct trail *trail; /* It holds a reference. */
};

static bool choose_absence(void *context, const struct run *run) {
    struct choice *choice = context;
    const struct way *last_open = &run_state(choice->rule, run)->ways[63 - __builtin_clzll(run->open)];
    if (last_open->kind == WAY_SILENCE && way_deadline(choice->rule, run, last_open) <= choice->time)
        choice->trail = trail_retain(run->trail);
    return !choice->trail;
}

/* Among the starts before that entry. The search is as of the instant before, when the way was still open. */
static bool complete_absence(struct runner *runner, struct runs *runs, event_time time, size_t to) {
    const struct search_plan *plan = plan_of(runs);
    if (!bounds_have_rounds(plan, runs->log, plan->step_count)) return false;
    struct choice choice = {.rule = runs->plan->rule, .time = time};
    runner->work->evaluator->now--;
    search_runs(runner, runs, &(struct run_visitor){choose_absence, &choice, 0, to, false});
    runner->work->evaluator->now++;
    if (choice.trail) complete(runner, runs, choice.trail, time, true);
    return choice.trail;
}

/* Of a start's timeouts only one is reported: the first of the longest. */
static bool choose_timeout(void *context, const struct run *run) {
    struct choice *choice = context;
    if (run->silenced || (choice->trail && choice->trail->length >= run->length)) return true;
    trail_release(choice->pool, choice->trail);
    choice->trail = trail_retain(run->trail);
    return true;
}

static void time_out_first(struct runner *runner, const struct runs *runs, event_time time) {
    struct choice choice = {.rule = runs->plan->rule, .pool = &runner->work->pool};
    if (log_at(runs->log, 0)->bits & ENTRY_TIMED_OUT) return;
    search_runs(runner, runs, &(struct run_visitor){choose_timeout, &choice, 0, 1, true});
    if (choice.trail && !budget_is_exceeded(runner)) {
        uint64_t start = change_entries(runs->log, choice.trail, ENTRY_TIMED_OUT, 0);
        outcomes_add(
            &runner->timed_out,
            (struct outcome){.trail = choice.trail, .start = start, .time = time, .at_deadline = true});
    }
    trail_release(choice.pool, choice.trail);
}

static event_time first_deadline(const struct runs *runs) {
    return time_add(log_at(runs->log, 0)->event->time, runs->plan->within);
}

event_time lazy_runs_deadline(const struct runs *runs) {
    return time_min(first_deadline(runs), runs->log->next_gap_end);
}

void lazy_runs_expire(struct runner *runner, struct runs *runs, event_time time) {
    const struct rule *rule = runs->plan->rule;
    bool has_completed = false;
    while (gaps_absence_deadline(rule, runs->log) <= time &&
           complete_absence(runner, runs, time, log_length(runs->log)))
        has_completed = true;
    bool is_silent = gaps_end_after_last(rule, runs->log, time - 1) <= time;
    if (has_completed || is_silent) trim(runner, runs, is_silent);
    while (runs->log && first_deadline(runs) <= time) {
        if (rule->search->ends_in_absence) complete_absence(runner, runs, time, 1);
        if (rule->ir->timeout_alert) time_out_first(runner, runs, time);
        if (budget_is_exceeded(runner)) return;
        log_change(runs->log, 0, 0, ENTRY_STARTS);
        trim(runner, runs, false);
    }
    if (runs->log && runs->plan->has_gaps) gaps_review(rule, runs->log, time);
}
