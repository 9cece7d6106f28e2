/* Patterns like `rise{5,} consecutive next drop`. If conditions see no more of the loop than its last event,
 * the runs that its events start all take the same events, and most end together. So only the first is kept,
 * and each of its later events implies a run:
 *
 *     in the list:  e1 e2 e3
 *     implied:         e2 e3
 *                         e3
 *
 * When anything else happens than one more round or the end of them all, the implied runs are expanded. */
#include "patterns/runs/loops.h"
#include "patterns/runs/transition.h"

/* Expanding takes time with the square of this. */
enum { IMPLIED_MAX = 62 };
enum { FIRST_WAY = 1 }; /* Its bit. */

/* An implied run has had fewer rounds than the first run. In such a state it has no way that the first lacks.
 */
static bool is_in_loop(const struct state *state) {
    return state->way_count && state->ways[0].repeats && !state->guard_count && !state->completes;
}

bool shared_loop_suits(const struct rule *rule) {
    const struct state *empty = rule->automaton.states;
    return empty->way_count == 1 && is_in_loop(&rule->automaton.states[empty->ways->target]) &&
           !rule->steps[empty->ways->step].is_recalled && !rule->automaton.has_gaps &&
           !rule->automaton.has_lazy_loop && !rule->walks_trails;
}

bool shared_loop_feed(struct runner *runner, struct runs *runs, uint64_t gates) {
    if (runs->count != 1 || runs->queue) return false;
    const struct rule *rule = runs->plan->rule;
    struct run *first = run_at(runs, 0);
    const struct state *state = run_state(rule, first);
    if (first->length != runs->implied + 1U || first->open != state_all_ways(state)) return false;

    struct transition transition = transition_of(runner, runs, first, gates);
    if (transition_is_fatal(transition)) {
        runs->implied = 0;
        list_drop(runner, runs, 1);
        return false;
    }
    bool starts =
        (runs->plan->start_gates & gates) && transition_of(runner, runs, empty_run(runner, runs), gates).took;
    if (!starts && !transition.took && transition.open == first->open) return true;

    const struct state *next = &rule->automaton.states[state->ways->target];
    if (!starts || transition.took != FIRST_WAY || transition.open || !is_in_loop(next) ||
        runs->implied == IMPLIED_MAX) {
        shared_loop_expand(runner, runs);
        return false;
    }
    run_repeat(runner, rule, first, workspace_event(runner->work), runs->tick);
    runs->wants |= next->wants;
    runs->implied++;
    runner->uses[PATH_SHARED_LOOP]++;
    return true;
}

void shared_loop_expand(struct runner *runner, struct runs *runs) {
    size_t count = runs->implied;
    if (!count) return;
    const struct rule *rule = runs->plan->rule;
    const struct trail *taken[IMPLIED_MAX], *trail = run_at(runs, 0)->trail;
    for (size_t i = count; i--; trail = trail->earlier) taken[i] = trail;
    runs->implied = 0;
    list_extend(&runner->work->pool, runs, count);
    for (size_t i = 0; i < count; i++) {
        struct run *run = memset(run_at(runs, i + 1), 0, runs->plan->run_size);
        *run = (struct run){.start = taken[i]->tick, .start_time = taken[i]->event->time, .untouched = true};
        for (size_t j = i; j < count; j++) run_repeat(runner, rule, run, taken[j]->event, taken[j]->tick);
    }
}
