/* What an event does to a key's partial matches. */
#include <stdlib.h>

#include "patterns/expr/aggregate.h"
#include "patterns/match/keyed.h"

struct meeting {
    struct workspace *work;
    struct keyed *keyed;
    const struct rule *rule;
    uint64_t gates;
    size_t partial_size;
    event_time earliest_deadline;
    bool has_taken; /* The partial match at hand has been made longer, or complete. */
};

static inline bool holds(const struct meeting *meeting, const struct condition *condition) {
    return (meeting->gates & condition->gate) &&
           (!condition->rest || evaluate_condition(meeting->work->evaluator, condition->rest));
}

static void complete(const struct meeting *meeting, struct trail *trail, uint64_t start) {
    struct workspace *work = meeting->work;
    outcomes_add(&work->completed,
                 (struct outcome){trail_retain(trail), start, work->event->time, false, false, false});
}

/* Makes the longer match. */
static void take(struct meeting *meeting, const struct partial *from, const struct way *way,
                 unsigned way_index) {
    struct workspace *work = meeting->work;
    const struct state *state = &meeting->rule->automaton.states[way->target];
    if (!work->copy) work->copy = event_copy(&work->pool, work->event);
    struct trail *trail = trail_extend(&work->pool, from->trail, work->copy, meeting->keyed->tick, way->step,
                                       (uint8_t)way_index);
    meeting->has_taken = true;
    trace(work, meeting->keyed, TRACE_TOOK, trail, way->step);
    if (state->completes) complete(meeting, trail, from->start);
    if (!state->way_count) return;

    struct partial *longer = buffer_extend(&work->made, meeting->partial_size);
    *longer = (struct partial){
        trail_retain(trail), from->start, from->start_time, UINT64_MAX >> (WAYS_MAX - state->way_count),
        way->target,         true,        from->silenced};
    for (uint32_t i = 0; i < meeting->rule->register_count; i++) longer->registers[i] = from->registers[i];
    const struct step *step = &meeting->rule->steps[way->step];
    for (size_t i = 0; i < step->aggregate_count; i++) {
        aggregate_update(step->aggregates[i], longer->registers + step->aggregates[i]->first_register,
                         work->copy);
    }
    meeting->keyed->wants |= state->wants;
    meeting->earliest_deadline =
        time_min(meeting->earliest_deadline, partial_deadline(meeting->rule, longer));
}

static bool meets_guard(const struct meeting *meeting, const struct partial *partial,
                        const struct state *state) {
    for (uint32_t i = 0; i < state->guard_count; i++) {
        const struct step *guard = &meeting->rule->steps[state->guards[i]];
        if ((partial->untouched || !guard->only_next) && holds(meeting, &guard->where)) {
            trace(meeting->work, meeting->keyed, TRACE_FORBIDDEN, partial->trail, state->guards[i]);
            return true;
        }
    }
    if (!holds(meeting, &meeting->rule->unless)) return false;
    trace(meeting->work, meeting->keyed, TRACE_FORBIDDEN, partial->trail, UINT32_MAX);
    return true;
}

static bool ends_group(const struct meeting *meeting, const struct step *step) {
    for (size_t i = 0; i < step->group_until_count; i++) {
        if (holds(meeting, &step->group_untils[i])) return true;
    }
    return false;
}

/* Tries each open way in order, and returns those that stay open. */
static uint64_t try_ways(struct meeting *meeting, const struct partial *partial, const struct state *state) {
    uint64_t open = 0, took = 0;
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        unsigned index = (unsigned)__builtin_ctzll(ways);
        uint64_t bit = UINT64_C(1) << index;
        const struct way *way = &state->ways[index];
        const struct step *step = &meeting->rule->steps[way->step];
        if (way->yields_to & took) continue;
        if (way->kind == WAY_SILENCE) open |= bit;
        if (way->kind == WAY_ONE_MORE) complete(meeting, partial->trail, partial->start);
        meeting->has_taken |= way->kind == WAY_ONE_MORE;
        if (way->kind >= WAY_SILENCE || ends_group(meeting, step)) continue;

        bool stopped = holds(meeting, &step->until);
        if (stopped && way->repeats) continue;
        bool fits = holds(meeting, &step->where);
        if (way->kind == WAY_THEN_ANY || (way->kind == WAY_THEN && !fits)) open |= bit;
        if (!fits || stopped) continue;
        take(meeting, partial, way, index);
        took |= bit;
    }
    return (took & 1) && state->ways[0].supersedes ? 0 : open;
}

static uint64_t meet(struct meeting *meeting, const struct partial *partial) {
    const struct state *state = partial_state(meeting->rule, partial);
    struct evaluator *evaluator = meeting->work->evaluator;
    evaluator->trail = partial->trail;
    evaluator->registers = partial->registers;
    meeting->has_taken = false;
    bool is_forbidden = meets_guard(meeting, partial, state);
    uint64_t open = is_forbidden ? 0 : try_ways(meeting, partial, state);
    if (!open && !is_forbidden && !meeting->has_taken && partial->trail)
        trace(meeting->work, meeting->keyed, TRACE_BROKEN, partial->trail, 0);
    evaluator_forget(evaluator);
    return open;
}

/* Moves the survivors, and the longer matches beside them, to the workspace. That keeps the order by start.
 */
static void meet_started(struct meeting *meeting) {
    struct keyed *keyed = meeting->keyed;
    struct workspace *work = meeting->work;
    keyed->wants = 0;
    for (size_t i = 0; i < keyed->count; i++) {
        struct partial *partial = keyed_partial(keyed, i);
        uint64_t wants = partial_state(meeting->rule, partial)->wants;
        if (wants & meeting->gates) partial->open = meet(meeting, partial);
        if (!partial->open) {
            trail_release(&work->pool, partial->trail);
            continue;
        }
        partial->untouched = false;
        keyed->wants |= wants;
        buffer_add(&work->made, partial, meeting->partial_size);
    }
    keyed->count = 0;
    if (meeting->rule->automaton.ambiguous) partials_merge_equal(&work->pool, meeting->rule, &work->made);
}

static void meet_empty(struct meeting *meeting) {
    struct workspace *work = meeting->work;
    if (work->blank_size < meeting->partial_size) {
        free(work->blank);
        work->blank = alloc_zeroed(1, meeting->partial_size);
        work->blank_size = meeting->partial_size;
    }
    work->blank->start = meeting->keyed->tick;
    work->blank->start_time = work->event->time;
    work->blank->open = UINT64_MAX >> (WAYS_MAX - meeting->rule->automaton.states[0].way_count);
    meet(meeting, work->blank);
}

event_time meet_event(struct workspace *work, struct keyed *keyed, uint64_t gates) {
    struct meeting meeting = {work,     keyed, keyed_rule(keyed), gates, partial_size(keyed_rule(keyed)),
                              TIME_MAX, false};

    work->made.size = 0;
    keyed->tick++;
    if (keyed->wants & gates) meet_started(&meeting);
    if (keyed->instance->starters & gates) meet_empty(&meeting);
    INVARIANT(partial_size(keyed_rule(keyed)));
    keyed_append(&work->pool, keyed, work->made.data, work->made.size / partial_size(keyed_rule(keyed)));
    return meeting.earliest_deadline;
}
