/* What a late event does to runs that have gone past its time. It cannot become one of their steps, but it
 * can show that a negation was broken. To test that, a run is rebuilt from its trail as it stood at the
 * event's time. */
#include "patterns/runs/loops.h"
#include "patterns/runs/skip.h"
#include "patterns/runs/transition.h"

bool runs_hold_later(const struct runs *runs, event_time time) {
    for (size_t i = runs->count; i--;) {
        const struct trail *trail = run_at(runs, i)->trail;
        if (trail && trail->event->time > time) return true;
    }
    for (GTreeNode *node = queue_first(runs); node; node = g_tree_node_next(node)) {
        if (((const struct outcome *)g_tree_node_key(node))->trail->event->time > time) return true;
    }
    return false;
}

static bool was_forbidden(struct runner *runner, const struct runs *runs, struct trail *trail,
                          uint64_t gates) {
    const struct rule *rule = runs->plan->rule;
    while (trail && trail->event->time > runner->work->event->time) trail = trail->earlier;
    if (!trail) return false;
    size_t length = trail->length;
    runner->nodes.size = runner->made.size = 0;
    struct trail **nodes = buffer_extend(&runner->nodes, length * sizeof(struct trail *));
    for (size_t i = length; i--; trail = trail->earlier) nodes[i] = trail;
    struct run *run = memset(buffer_extend(&runner->made, runs->plan->run_size), 0, runs->plan->run_size);
    for (size_t i = 0; i < length; i++) {
        run->trail = nodes[i];
        run->state = run_state(rule, run)->ways[nodes[i]->way].target;
        update_registers(&rule->steps[nodes[i]->step], run);
    }
    return run_is_forbidden(runner, runs, run, gates);
}

bool trail_is_forbidden(struct runner *runner, const struct run_plan *plan, struct trail *trail,
                        uint64_t gates) {
    return was_forbidden(runner, &(struct runs){.plan = plan}, trail, gates);
}

bool runs_end_forbidden(struct runner *runner, struct runs *runs, uint64_t gates, void *owner) {
    if (!(gates & runs->plan->guard_gates)) return false;
    shared_loop_expand(runner, runs);
    bool has_ended = false;
    for (size_t i = 0; i < runs->count; i++) {
        struct run *run = run_at(runs, i);
        if (!run->trail || !was_forbidden(runner, runs, run->trail, gates)) continue;
        run->open = 0;
        has_ended = true;
    }
    if (has_ended) list_sweep(runner, runs, runs->count);
    if (has_ended && runs->queue) report_outcomes(runner, runs, owner);
    return has_ended;
}
