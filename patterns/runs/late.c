/* What a late event does to runs that have gone past its time. It cannot become one of their steps, but it
 * can show that a negation was broken. To test that, a run is rebuilt from its trail as it stood at the
 * event's time. */
#include "patterns/runs/budget.h"
#include "patterns/runs/lazy_runs.h"
#include "patterns/runs/loops.h"
#include "patterns/runs/search.h"
#include "patterns/runs/skip.h"
#include "patterns/runs/transition.h"

struct time_test {
    event_time time;
    bool has_later;
};

static bool test_time(void *context, const struct run *run) {
    struct time_test *test = context;
    test->has_later = run->trail->event->time > test->time;
    return !test->has_later;
}

/* A log also has events that no run holds. */
static bool log_holds_later(struct runner *runner, const struct runs *runs, event_time time) {
    const struct event_log *log = runs->log;
    if (log->latest <= time) return false;
    const struct log_entry *last = log_at(log, log_length(log) - 1);
    if (!runs->plan->has_gaps && last->bits & ENTRY_STARTS && last->event->time > time &&
        !(last->bits & (ENTRY_STOPS | ENTRY_INTERRUPTED)))
        return true;
    struct time_test test = {time, false};
    budget_begin(runner, runs);
    search_runs(runner, runs, &(struct run_visitor){test_time, &test, 0, log_length(log), false});
    return test.has_later || budget_is_exceeded(runner);
}

bool runs_hold_later(struct runner *runner, const struct runs *runs, event_time time) {
    if (runs->log && log_holds_later(runner, runs, time)) return true;
    for (size_t i = runs->count; i--;) {
        const struct trail *trail = run_at(runs, i)->trail;
        if (trail && trail->event->time > time) return true;
    }
    for (GTreeNode *node = queue_first(runs); node; node = g_tree_node_next(node)) {
        if (((const struct outcome *)g_tree_node_key(node))->trail->event->time > time) return true;
    }
    return false;
}

static void expand_log(struct runner *runner, struct runs *runs, void *owner) {
    budget_begin(runner, runs);
    lazy_runs_expand(runner, runs);
    budget_end(runner, runs, owner);
    overload_if_too_many(runner, runs, owner);
}

bool runs_prepare_set_back(struct runner *runner, struct runs *runs, void *owner) {
    if (!runs->log || !runs->plan->has_gaps) return false;
    expand_log(runner, runs, owner);
    return true;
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
    if (runs->log) expand_log(runner, runs, owner);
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
