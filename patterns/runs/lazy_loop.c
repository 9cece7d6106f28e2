/* Patterns like `fail{5,} then ok`, in which the earliest start wins and discards the rest.
 *
 * Each of their runs would take every later `fail`, at a cost of n² for n of them. But each of
 * those events also starts a run, so the key's list of starts already says what any of them would
 * have taken. So none is made longer until an `ok` comes, and then only the first. */
#include "patterns/runs/loops.h"
#include "patterns/runs/transition.h"

size_t lazy_loop_untaken(const struct runs *runs, const struct run *run) {
    return list_count_before(runs, run->trail->tick + 1);
}

static void catch_up(struct runner *runner, struct runs *runs) {
    struct run first = *run_at(runs, 0);
    trail_retain(first.trail);
    for (size_t i = lazy_loop_untaken(runs, run_at(runs, 0)); i < runs->count; i++) {
        const struct trail *later = run_at(runs, i)->trail;
        run_repeat(runner, runs->plan->rule, &first, later->event, later->tick);
    }
    list_drop(runner, runs, runs->count);
    list_append(&runner->work->pool, runs, (const char *)&first, 1);
}

bool lazy_loop_prepare(struct runner *runner, struct runs *runs, uint64_t gates) {
    const struct rule *rule = runs->plan->rule;
    const struct element *loop = rule->ir->steps[0];
    runner->uses[PATH_LAZY_LOOP]++;
    if (gates & rule->unless.gate) list_drop(runner, runs, runs->count);
    if (!runs->count || !(gates & rule->steps[1].where.gate) ||
        (loop->greedy.size && (gates & rule->steps[0].where.gate)) ||
        run_at(runs, 0)->length + runs->count - lazy_loop_untaken(runs, run_at(runs, 0)) < loop->rounds_min)
        return false;
    catch_up(runner, runs);
    return true;
}
