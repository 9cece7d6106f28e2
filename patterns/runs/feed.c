/* What an event does to a key's runs. This is where a fast path is chosen. */
#include "patterns/runs/budget.h"
#include "patterns/runs/index.h"
#include "patterns/runs/lazy_runs.h"
#include "patterns/runs/loops.h"
#include "patterns/runs/postings.h"
#include "patterns/runs/skip.h"
#include "patterns/runs/transition.h"

/* Shifting all of a key's runs so many times costs about as much as a scan. */
enum { SHIFTS_MAX = 4 };

/* One event's pass over a key's runs. */
struct pass {
    struct runner *runner;
    struct runs *runs;
    const struct rule *rule;
    uint64_t gates;
    size_t run_size;
    event_time earliest_deadline;
    bool is_metered;
    /* The runs of one start are found together, so all are charged for if the event concerns one. */
    struct group {
        uint64_t start, cost, count; /* The last two are yet to be charged. */
        bool is_concerned;
    } group;
    size_t concerned_count;
    /* The last answer of open_wants(). */
    uint32_t known_state;
    uint64_t known_open, known_wants;
};

static void complete(const struct pass *pass, struct trail *trail, uint64_t start) {
    pass->runner->spent += trail->length; /* Skipping walks it. */
    outcomes_add(&pass->runner->completed,
                 (struct outcome){.trail = trail, .start = start, .time = pass->runner->work->event->time});
}

/* Makes the longer match. The shorter one's trail does not count it yet. */
static void take(struct pass *pass, const struct run *from, const struct way *way, unsigned way_index) {
    struct runner *runner = pass->runner;
    const struct state *state = &pass->rule->automaton.states[way->target];
    struct trail *trail =
        trail_extend(&runner->work->pool, from->trail, from->length + 1, workspace_event(runner->work),
                     pass->runs->tick, way->step, (uint8_t)way_index);
    trace(runner, pass->runs, TRACE_TOOK, trail, way->step);
    runner->spent += COST_MAKE;
    if (state->completes) complete(pass, trail, from->start);
    if (!state->way_count) return;

    struct run *longer = buffer_extend(&runner->made, pass->run_size);
    *longer = (struct run){
        trail_retain(trail), from->start, from->start_time, state_all_ways(state), from->length + 1,
        way->target,         true,        from->silenced,   from->is_placeholder};
    for (uint32_t i = 0; i < pass->rule->register_count; i++) longer->registers[i] = from->registers[i];
    update_registers(&pass->rule->steps[way->step], longer);
    pass->runs->wants |= state->wants;
    if (pass->rule->automaton.has_gaps)
        pass->earliest_deadline = time_min(pass->earliest_deadline, run_deadline(pass->rule, longer));
}

/* Leaves the run as it is. */
static struct transition advance(struct pass *pass, const struct run *run) {
    struct transition transition = transition_of(pass->runner, pass->runs, run, pass->gates);
    for (uint64_t ways = transition.took; ways; ways &= ways - 1) {
        unsigned index = (unsigned)__builtin_ctzll(ways);
        take(pass, run, &run_state(pass->rule, run)->ways[index], index);
    }
    if (transition.completes) complete(pass, run->trail, run->start);
    return transition;
}

/* The gates that matter to its open ways. Neighbours tend to have the same. */
static uint64_t open_wants(struct pass *pass, const struct run *run) {
    if (run->state != pass->known_state || run->open != pass->known_open) {
        pass->known_state = run->state;
        pass->known_open = run->open;
        pass->known_wants = state_wants(pass->rule, run_state(pass->rule, run), run->open);
    }
    return pass->known_wants;
}

/* As advance(), but it charges the budget, and leaves the run alone once that is exceeded. */
static struct transition advance_metered(struct pass *pass, const struct run *run) {
    struct runner *runner = pass->runner;
    struct transition transition = {.open = run->open};
    if (budget_is_exceeded(runner)) return transition;
    if (run->start != pass->group.start) pass->group = (struct group){.start = run->start};
    pass->group.count++;
    if (open_wants(pass, run) & pass->gates) {
        uint64_t recalled = runner->work->evaluator->events_recalled;
        transition = advance(pass, run);
        pass->group.cost += COST_VISIT + (runner->work->evaluator->events_recalled - recalled) * COST_RECALL;
    } else {
        pass->group.cost += COST_PASS_OVER;
    }
    if (!pass->group.is_concerned)
        pass->group.is_concerned = transition.took || postings_lead_to(runner, pass->rule, run, pass->gates);
    if (pass->group.is_concerned) {
        runner->spent += pass->group.cost;
        pass->concerned_count += pass->group.count;
        pass->group.cost = pass->group.count = 0;
    }
    return transition;
}

/* Most often a run ends with one child, which takes its reference over, and the trail is left
 * alone. */
static void settle_references(struct runner *runner, struct trail *trail, struct transition transition) {
    uint32_t holders = transition.open != 0;
    for (uint64_t ways = transition.took; ways; ways &= ways - 1) holders++;
    if (holders > 1) trail->references += holders - 1;
    if (!holders) trail_discard(runner, trail);
}

/* Moves the survivors, and the longer matches beside them, to the runner's `made`. That keeps the order by
 * start.
 */
static void advance_range(struct pass *pass, struct range range) {
    struct runs *runs = pass->runs;
    struct runner *runner = pass->runner;
    for (size_t i = range.from; i < range.to; i++) {
        struct run *run = run_at(runs, i);
        if (!run->trail) {
            runs->holes--;
            continue;
        }
        uint64_t wants = run_state(pass->rule, run)->wants;
        struct transition transition = pass->is_metered      ? advance_metered(pass, run)
                                       : wants & pass->gates ? advance(pass, run)
                                                             : (struct transition){.open = run->open};
        if (transition.open) {
            run->open = transition.open;
            run->untouched = false;
            runs->wants |= wants;
            buffer_add(&runner->made, run, pass->run_size);
        }
        settle_references(runner, run->trail, transition);
    }
    if (pass->rule->automaton.ambiguous && !(pass->is_metered && budget_is_exceeded(runner)))
        merge_equal_runs(&runner->work->pool, pass->run_size, &runner->made);
}

static void index_made(const struct pass *pass) {
    const struct buffer *made = &pass->runner->made;
    for (size_t at = 0; at < made->size; at += pass->run_size)
        index_add(pass->runner, pass->runs, (const struct run *)(made->data + at));
}

/* A group that grows shifts those after it. Before that costs more than a scan, the rest are scanned. */
static void advance_candidates(struct pass *pass) {
    struct runner *runner = pass->runner;
    struct runs *runs = pass->runs;
    for (size_t i = 0, moved = 0; i < runner->candidate_count; i++) {
        struct range group = list_group(runs, runner->candidates[i]);
        advance_range(pass, group);
        bool has_swollen = runner->made.size / pass->run_size > group.to - group.from + SHIFTS_MAX;
        if (has_swollen || moved > SHIFTS_MAX * (size_t)runs->count) {
            advance_range(pass, (struct range){group.to, runs->count});
            runs->count = (uint32_t)group.from;
            index_drop(runner, runs);
            return;
        }
        index_made(pass);
        moved += list_replace(runner, runs, group);
        runner->made.size = 0;
    }
}

static void advance_all(struct pass *pass) {
    struct runs *runs = pass->runs;
    if (runs->index && index_find(pass->runner, runs, pass->gates)) {
        advance_candidates(pass);
        return;
    }
    runs->wants = 0;
    advance_range(pass, (struct range){0, runs->count});
    index_note_scan(runs, pass->concerned_count);
    runs->count = 0;
}

/* What advancing the empty run would come to. */
static void start_plainly(struct runner *runner, struct runs *runs, struct event *event) {
    const struct run_plan *plan = runs->plan;
    struct trail *trail =
        trail_extend(&runner->work->pool, NULL, 1, event, runs->tick, plan->opening.step, 0);
    struct run *run = list_extend(&runner->work->pool, runs, 1);
    *run = (struct run){.trail = trail_retain(trail),
                        .start = runs->tick,
                        .start_time = event->time,
                        .open = plan->opening.open,
                        .length = 1,
                        .state = plan->opening.state,
                        .untouched = true,
                        .is_placeholder = plan->is_retiring};
    runs->wants |= plan->opening.wants;
    if (runs->index) index_add(runner, runs, run);
}

void runs_start(struct runner *runner, struct runs *runs, struct event *event) {
    runs->tick++;
    if (runs->loop_form == LOOP_LAZY) runs->wants = runs->plan->rule->automaton.wants;
    start_plainly(runner, runs, event);
}

/* Leaves the matches that it completes to be reported. */
static event_time feed_list(struct runner *runner, struct runs *runs, uint64_t gates, bool is_metered) {
    const struct run_plan *plan = runs->plan;
    struct pass pass = {runner, runs, plan->rule, gates, plan->run_size, TIME_MAX, .is_metered = is_metered};
    uint64_t start_gates = plan->start_gates;
    runner->made.size = 0;
    runs->tick++;
    if (runs->loop_form == LOOP_SHARED && !runs->index && shared_loop_feed(runner, runs, gates))
        return TIME_MAX;
    if (runs->loop_form == LOOP_LAZY) {
        if (lazy_loop_prepare(runner, runs, gates)) advance_all(&pass);
        /* Even a retiring rule has to keep the loop's events for the runs that it has. */
        if (runs->count) start_gates = plan->rule->automaton.states[0].wants;
        runs->wants = plan->rule->automaton.wants;
    } else {
        if (runs->index || (runs->wants & gates)) index_review(runner, runs);
        if (runs->wants & gates) advance_all(&pass);
    }
    bool has_opening = plan->opening.open && !runs->is_traced;
    if (start_gates & gates && !has_opening) advance(&pass, empty_run(runner, runs));
    if (runs->index) index_made(&pass);
    if (runner->made.size)
        list_append(&runner->work->pool, runs, runner->made.data, runner->made.size / plan->run_size);
    if (start_gates & gates && has_opening) start_plainly(runner, runs, workspace_event(runner->work));
    return pass.earliest_deadline;
}

static void feed_log(struct runner *runner, struct runs *runs, uint64_t gates, void *owner) {
    lazy_runs_feed(runner, runs, gates);
    if (runner->completed.count || runs->queue) report_outcomes(runner, runs, owner);
    budget_end(runner, runs, owner);
    overload_if_too_many(runner, runs, owner);
}

event_time runs_feed(struct runner *runner, struct runs *runs, uint64_t gates, void *owner) {
    if (runs->overload) {
        overload_feed(runner, runs, gates, owner);
        return TIME_MAX;
    }
    size_t count = runs_count(runs);
    bool is_metered = runs_are_metered(runs);
    if (!is_metered && !runs->log) runs->debt = 0;
    if (runs->plan->may_log) lazy_runs_review(runner, runs);
    budget_begin(runner, runs);
    if (runs->log) {
        feed_log(runner, runs, gates, owner);
        return runs->plan->has_gaps ? runs_deadline(runs) : TIME_MAX;
    }
    event_time deadline = feed_list(runner, runs, gates, is_metered);
    if (is_metered && budget_is_exceeded(runner)) {
        bool has_started = runs->count && run_at(runs, runs->count - 1)->start == runs->tick;
        overload_begin(runner, runs, OVERLOAD_WORK, count + has_started, owner);
        return TIME_MAX;
    }
    if (is_metered && (runner->spent || gates & runs->plan->start_gates)) budget_settle(runner, runs);
    if (runner->completed.count || runs->queue) report_outcomes(runner, runs, owner);
    overload_if_too_many(runner, runs, owner);
    return deadline;
}
