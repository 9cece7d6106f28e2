/* What an event does to a key's runs. This is where a fast path is chosen. */
#include "patterns/runs/index.h"
#include "patterns/runs/loops.h"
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
};

static void complete(const struct pass *pass, struct trail *trail, uint64_t start) {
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
        struct transition transition =
            wants & pass->gates ? advance(pass, run) : (struct transition){.open = run->open};
        if (transition.open) {
            run->open = transition.open;
            run->untouched = false;
            runs->wants |= wants;
            buffer_add(&runner->made, run, pass->run_size);
        }
        settle_references(runner, run->trail, transition);
    }
    if (pass->rule->automaton.ambiguous) merge_equal_runs(&runner->work->pool, pass->run_size, &runner->made);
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

event_time runs_feed(struct runner *runner, struct runs *runs, uint64_t gates, void *owner) {
    const struct run_plan *plan = runs->plan;
    struct pass pass = {runner, runs, plan->rule, gates, plan->run_size, TIME_MAX};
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
    if (runner->completed.count || runs->queue) report_outcomes(runner, runs, owner);
    return pass.earliest_deadline;
}
