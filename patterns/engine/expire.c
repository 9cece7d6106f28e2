/* What a deadline does to a key's partial matches. */
#include "patterns/engine/keyed.h"

static event_time way_deadline(const struct rule *rule, const struct partial *partial,
                               const struct way *way) {
    event_time deadline = time_add(partial->start_time, rule->ir->within);
    return way->gap == TIME_MAX ? deadline
                                : time_min(deadline, time_add(partial->trail->event->time, way->gap));
}

event_time partial_deadline(const struct rule *rule, const struct partial *partial) {
    event_time deadline = time_add(partial->start_time, rule->ir->within);
    if (!rule->automaton.has_gaps) return deadline;
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        deadline =
            time_min(deadline,
                     way_deadline(rule, partial, &partial_state(rule, partial)->ways[__builtin_ctzll(ways)]));
    }
    return deadline;
}

/* With no gaps, deadlines come in the order of starts, so only the front needs a look. */
event_time keyed_deadline(const struct keyed *keyed) {
    event_time earliest = keyed->watch ? watch_deadline(keyed) : TIME_MAX;
    if (keyed->count && !keyed->instance->has_gaps)
        return time_min(earliest, time_add(keyed_partial(keyed, 0)->start_time, keyed->instance->within));
    for (size_t i = 0; i < keyed->count; i++)
        earliest = time_min(earliest, partial_deadline(keyed_rule(keyed), keyed_partial(keyed, i)));
    return earliest;
}

static void expire_partial(struct workspace *work, const struct keyed *keyed, struct partial *partial,
                           event_time time) {
    const struct rule *rule = keyed_rule(keyed);
    struct outcome outcome = {partial->trail, partial->start, time, true, partial->silenced, false, 0};
    bool was_waiting = false;
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        int index = __builtin_ctzll(ways);
        const struct way *way = &partial_state(rule, partial)->ways[index];
        if (way_deadline(rule, partial, way) > time) continue;
        partial->open &= ~(UINT64_C(1) << index);
        was_waiting |= way->kind != WAY_SILENCE;
        if (way->kind != WAY_SILENCE) continue;
        trail_retain(partial->trail);
        outcomes_add(&work->completed, outcome);
    }
    if (!partial->open && was_waiting) trace(work, keyed, TRACE_EXPIRED, partial->trail, 0);
    if (partial->open || !was_waiting || !rule->ir->timeout_alert) return;
    trail_retain(partial->trail);
    outcomes_add(&work->timed_out, outcome);
}

/* With no gaps all of a partial match's ways expire at once, and most patterns have nothing to report of
 * that. */
static void expire_quietly(struct workspace *work, struct keyed *keyed, event_time time) {
    size_t count = 0;
    while (count < keyed->count &&
           time_add(keyed_partial(keyed, count)->start_time, keyed->instance->within) <= time)
        count++;
    keyed_drop(work, keyed, count);
}

void expire_ways(struct workspace *work, struct keyed *keyed, event_time time) {
    if (keyed->followers && partial_deadline(keyed_rule(keyed), keyed_partial(keyed, 0)) > time) return;
    convoy_disband(work, keyed);
    if (keyed->instance->expires_quietly && !keyed->is_traced) {
        expire_quietly(work, keyed, time);
        return;
    }
    size_t seen = 0;
    for (; seen < keyed->count; seen++) {
        struct partial *partial = keyed_partial(keyed, seen);
        if (partial_deadline(keyed_rule(keyed), partial) <= time) {
            expire_partial(work, keyed, partial, time);
        } else if (!keyed->instance->has_gaps) {
            break;
        }
    }
    keyed_sweep(work, keyed, seen);
}
