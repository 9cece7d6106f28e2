/* Decides which completed matches and timeouts are reported, and what each one discards. */
#include "patterns/engine/keyed.h"

static void report(struct workspace *work, struct keyed *keyed, const struct outcome *outcome,
                   enum match_kind kind) {
    struct match match = {.rule = keyed_rule(keyed),
                          .kind = kind,
                          .time = outcome->time,
                          .now = work->evaluator->now,
                          .at_deadline = outcome->at_deadline,
                          .is_read = keyed->instance->member.is_read,
                          .may_lack_fields = keyed->instance->may_lack_fields,
                          .key = {keyed->key, keyed->key_size},
                          .trail = outcome->trail};
    if (keyed->watch || keyed->instance->heir) {
        incident_report(work, keyed, &match);
    } else {
        work->handler(work->context, &match);
    }
}

/* Whether a partial match with the outcome's start is still open; with `same_list`, one with its very list.
 */
static bool still_open(const struct keyed *keyed, const struct outcome *outcome, bool same_list) {
    for (size_t i = keyed_count_before(keyed, outcome->start); i < keyed->count; i++) {
        const struct partial *partial = keyed_partial(keyed, i);
        if (partial->start != outcome->start) break;
        if (partial->trail && (!same_list || !compare_lists(partial->trail, outcome->trail))) return true;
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
static bool is_discarded(const struct workspace *work, const struct keyed *keyed, const struct marks *marks,
                         struct partial *partial) {
    if (!is_marked(marks, partial->trail)) return false;
    if (keyed_rule(keyed)->links_matches && partial->start == keyed->tick) {
        partial->silenced = true;
        return false;
    }
    trace(work, keyed, TRACE_SKIPPED, partial->trail, 0);
    return true;
}

static void discard_by_scan(struct workspace *work, struct keyed *keyed, const struct marks *marks) {
    size_t candidates = keyed_count_before(keyed, marks->before);
    for (size_t i = 0; i < candidates; i++) {
        if (is_discarded(work, keyed, marks, keyed_partial(keyed, i))) keyed_partial(keyed, i)->open = 0;
    }
    keyed_sweep(work, keyed, candidates);
}

static void discard_in_crowd(struct workspace *work, struct keyed *keyed, const struct marks *marks) {
    crowd_call_sharers(work, keyed, &work->completed);
    for (size_t i = 0; i < work->called_count; i++) {
        struct range group = keyed_group(keyed, work->called[i]);
        for (size_t j = group.from; j < group.to; j++) {
            if (is_discarded(work, keyed, marks, keyed_partial(keyed, j))) keyed_make_hole(work, keyed, j);
        }
    }
    keyed_drop(work, keyed, 0);
}

static void report_disjoint_matches(struct workspace *work, struct keyed *keyed) {
    struct marks marks = {0};
    struct outcomes *matches = &work->completed;
    for (size_t i = 0; i < matches->count; i++) {
        struct outcome *match = &matches->items[i];
        match->chosen = !is_marked(&marks, match->trail);
        if (!match->chosen) continue;
        report(work, keyed, match, MATCH_COMPLETE);
        mark(&marks, match);
    }
    (keyed->crowd ? discard_in_crowd : discard_by_scan)(work, keyed, &marks);
    for (size_t i = 0; i < work->timed_out.count; i++)
        work->timed_out.items[i].silenced |= is_marked(&marks, work->timed_out.items[i].trail);
    unmark(matches);
}

static void report_disjoint_timeouts(struct workspace *work, struct keyed *keyed) {
    struct marks marks = {0};
    for (size_t i = 0; i < work->timed_out.count; i++) {
        struct outcome *timeout = &work->timed_out.items[i];
        timeout->chosen =
            !timeout->silenced && !is_marked(&marks, timeout->trail) && !still_open(keyed, timeout, false);
        if (!timeout->chosen) continue;
        report(work, keyed, timeout, MATCH_TIMEOUT);
        mark(&marks, timeout);
    }
    for (size_t i = keyed_count_before(keyed, marks.before); i--;) {
        struct partial *partial = keyed_partial(keyed, i);
        partial->silenced = partial->silenced || is_marked(&marks, partial->trail);
    }
    unmark(&work->timed_out);
}

/* ---- Flink's modes, in which a match waits for every partial match that started before it. */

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
static bool release(struct workspace *work, struct keyed *keyed, const struct outcome *match,
                    uint64_t *discarded) {
    if (match->start < *discarded) return true;
    if (keyed->count && keyed_partial(keyed, 0)->start < match->start) return false;
    report(work, keyed, match, MATCH_COMPLETE);
    *discarded = discards_before(keyed_rule(keyed), match);
    size_t count = keyed_count_before(keyed, *discarded);
    for (size_t i = 0; keyed->is_traced && i < count; i++)
        trace(work, keyed, TRACE_SKIPPED, keyed_partial(keyed, i)->trail, 0);
    keyed_drop(work, keyed, count);
    return true;
}

/* Most matches need not wait, and those never enter a queue. */
static void report_in_turn(struct workspace *work, struct keyed *keyed) {
    struct matcher *matcher = (struct matcher *)work;
    uint64_t discarded = 0;
    for (size_t i = 0; i < work->completed.count; i++) {
        struct outcome match = work->completed.items[i];
        if (!keyed->queue && release(work, keyed, &match, &discarded)) continue;
        trail_retain(match.trail);
        queue_add(matcher, keyed, match);
    }
    while (keyed->queue && release(work, keyed, keyed->queue->heap.items, &discarded))
        queue_remove_first(matcher, keyed);
}

void report_outcomes(struct workspace *work, struct keyed *keyed) {
    const struct rule *rule = keyed_rule(keyed);
    outcomes_order(&work->pool, rule, &work->completed, MATCH_COMPLETE);
    outcomes_order(&work->pool, rule, &work->timed_out, MATCH_TIMEOUT);
    if (rule->ir->skip == SKIP_OVERLAPPING) {
        report_disjoint_matches(work, keyed);
        report_disjoint_timeouts(work, keyed);
    } else {
        for (size_t i = 0; i < work->timed_out.count; i++) {
            const struct outcome *timeout = &work->timed_out.items[i];
            if (!rule->automaton.ambiguous || !still_open(keyed, timeout, true))
                report(work, keyed, timeout, MATCH_TIMEOUT);
        }
        if (rule->ir->skip != SKIP_NONE) report_in_turn(work, keyed);
        for (size_t i = 0; i < work->completed.count && rule->ir->skip == SKIP_NONE; i++)
            report(work, keyed, &work->completed.items[i], MATCH_COMPLETE);
    }
    outcomes_clear(&work->pool, &work->completed);
    outcomes_clear(&work->pool, &work->timed_out);
}
