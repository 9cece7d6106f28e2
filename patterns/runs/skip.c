#include "patterns/runs/skip.h"

#include "patterns/runs/event_log.h"
#include "patterns/runs/index.h"
#include "patterns/runs/transition.h"

static void report(const struct runner *runner, const struct outcome *outcome, bool is_timeout) {
    runner->handler(runner->context, runner->owner,
                    &(struct run_result){outcome->trail, outcome->time, is_timeout, outcome->at_deadline});
}

/* Whether a run with the outcome's start is still open; with `same_list`, one with its very list.
 */
static bool still_open(const struct runs *runs, const struct outcome *outcome, bool same_list) {
    for (size_t i = list_count_before(runs, outcome->start); i < runs->count; i++) {
        const struct run *run = run_at(runs, i);
        if (run->start != outcome->start) break;
        if (run->trail && (!same_list || !compare_lists(run->trail, outcome->trail))) return true;
    }
    return false;
}

/* ---- `skip overlapping`. The events of what is reported are marked, so that sharing one costs a walk to
 * test. */

/* The ticks between which events are marked. */
struct marks {
    uint64_t from, before;
};

static void set_marks(const struct trail *trail, bool marked) {
    for (; trail; trail = trail->earlier) trail->event->marked = marked;
}

static void mark(struct marks *marks, const struct outcome *outcome) {
    set_marks(outcome->trail, true);
    if (!marks->before) marks->from = outcome->start;
    if (outcome->trail->tick >= marks->before) marks->before = outcome->trail->tick + 1;
}

static void unmark(const struct outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) {
        if (outcomes->items[i].chosen) set_marks(outcomes->items[i].trail, false);
    }
}

static bool is_marked(const struct marks *marks, const struct trail *trail) {
    for (; marks->before && trail && trail->tick >= marks->from; trail = trail->earlier) {
        if (trail->event->marked) return true;
    }
    return false;
}

/* A start that is spared has had its match, so it is no timeout if it finds no second. */
static bool is_discarded(const struct runner *runner, const struct runs *runs, const struct marks *marks,
                         struct run *run) {
    if (!is_marked(marks, run->trail)) return false;
    if (runs->plan->rule->links_matches && run->start == runs->tick) {
        run->silenced = true;
        return false;
    }
    trace(runner, runs, TRACE_SKIPPED, run->trail, 0);
    return true;
}

static void discard_by_scan(struct runner *runner, struct runs *runs, const struct marks *marks) {
    size_t candidates = list_count_before(runs, marks->before);
    for (size_t i = 0; i < candidates; i++) {
        if (is_discarded(runner, runs, marks, run_at(runs, i))) run_at(runs, i)->open = 0;
    }
    list_sweep(runner, runs, candidates);
}

static void discard_by_index(struct runner *runner, struct runs *runs, const struct marks *marks) {
    index_find_sharers(runner, runs, &runner->completed);
    for (size_t i = 0; i < runner->candidate_count; i++) {
        struct range group = list_group(runs, runner->candidates[i]);
        for (size_t j = group.from; j < group.to; j++) {
            if (is_discarded(runner, runs, marks, run_at(runs, j))) list_make_hole(runner, runs, j);
        }
    }
    list_drop(runner, runs, 0);
}

static void report_disjoint_matches(struct runner *runner, struct runs *runs) {
    struct marks marks = {0};
    struct outcomes *matches = &runner->completed;
    for (size_t i = 0; i < matches->count; i++) {
        struct outcome *match = &matches->items[i];
        match->chosen = !is_marked(&marks, match->trail);
        if (!match->chosen) continue;
        report(runner, match, false);
        mark(&marks, match);
    }
    (runs->index ? discard_by_index : discard_by_scan)(runner, runs, &marks);
    for (size_t i = 0; i < runner->timed_out.count; i++)
        runner->timed_out.items[i].silenced |= is_marked(&marks, runner->timed_out.items[i].trail);
    unmark(matches);
}

static void report_disjoint_timeouts(struct runner *runner, struct runs *runs) {
    struct marks marks = {0};
    for (size_t i = 0; i < runner->timed_out.count; i++) {
        struct outcome *timeout = &runner->timed_out.items[i];
        timeout->chosen =
            !timeout->silenced && !is_marked(&marks, timeout->trail) && !still_open(runs, timeout, false);
        if (!timeout->chosen) continue;
        report(runner, timeout, true);
        mark(&marks, timeout);
    }
    for (size_t i = list_count_before(runs, marks.before); i--;) {
        struct run *run = run_at(runs, i);
        run->silenced = run->silenced || is_marked(&marks, run->trail);
    }
    unmark(&runner->timed_out);
}

/* ---- Flink's modes, in which a match waits for every run that started before it. */

/* Whatever starts before this tick is discarded by the match. */
static uint64_t discards_before(const struct rule *rule, const struct outcome *match) {
    if (rule->ir->skip == SKIP_PAST_LAST) return match->trail->tick + 1;
    if (rule->ir->skip == SKIP_TO_NEXT) return match->start + 1;
    uint64_t tick = 0;
    for (const struct trail *trail = match->trail; trail; trail = trail->earlier) {
        if (trail->step == rule->skip_step && (!tick || rule->ir->skip == SKIP_TO_FIRST)) tick = trail->tick;
    }
    return tick;
}

/* Reports a match whose turn it is, unless it has been discarded. False if it has to wait. */
static bool release(struct runner *runner, struct runs *runs, const struct outcome *match,
                    uint64_t *discarded) {
    if (match->start < *discarded) return true;
    if (runs->count && run_at(runs, 0)->start < match->start) return false;
    if (runs->log && runs->log->first_tick < match->start) return false;
    report(runner, match, false);
    *discarded = discards_before(runs->plan->rule, match);
    size_t count = list_count_before(runs, *discarded);
    for (size_t i = 0; runs->is_traced && i < count; i++)
        trace(runner, runs, TRACE_SKIPPED, run_at(runs, i)->trail, 0);
    list_drop(runner, runs, count);
    return true;
}

/* Most matches need not wait, and those never enter a queue. */
static void report_in_turn(struct runner *runner, struct runs *runs) {
    uint64_t discarded = 0;
    for (size_t i = 0; i < runner->completed.count; i++) {
        struct outcome match = runner->completed.items[i];
        if (runs->queue || !release(runner, runs, &match, &discarded)) queue_add(runner, runs, match);
    }
    while (runs->queue && release(runner, runs, g_tree_node_key(queue_first(runs)), &discarded))
        queue_remove_first(runner, runs);
}

void report_outcomes(struct runner *runner, struct runs *runs, void *owner) {
    runner->owner = owner;
    const struct rule *rule = runs->plan->rule;
    outcomes_order(&runner->work->pool, rule, &runner->completed, false);
    outcomes_order(&runner->work->pool, rule, &runner->timed_out, true);
    if (rule->ir->skip == SKIP_OVERLAPPING) {
        report_disjoint_matches(runner, runs);
        report_disjoint_timeouts(runner, runs);
    } else {
        for (size_t i = 0; i < runner->timed_out.count; i++) {
            const struct outcome *timeout = &runner->timed_out.items[i];
            if (!rule->automaton.ambiguous || !still_open(runs, timeout, true)) report(runner, timeout, true);
        }
        if (rule->ir->skip != SKIP_NONE) report_in_turn(runner, runs);
        for (size_t i = 0; i < runner->completed.count && rule->ir->skip == SKIP_NONE; i++)
            report(runner, &runner->completed.items[i], false);
    }
    outcomes_clear(&runner->work->pool, &runner->completed);
    outcomes_clear(&runner->work->pool, &runner->timed_out);
}
