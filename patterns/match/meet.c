/* What an event does to a key's partial matches. */
#include <stdlib.h>

#include "patterns/expr/aggregate.h"
#include "patterns/match/keyed.h"

/* Shifting all of a key's partial matches so many times costs about as much as a scan. */
enum { SHIFTS_MAX = 4 };

/* What the event does to a partial match, with a bit for each way. */
struct verdict {
    uint64_t open, took;
    bool completes; /* As it is. */
};

/* Partial matches that have taken the same events lately tend to lie side by side, and to be alike in all
 * that a condition can see. What is worked out for the first of such twins holds for the rest. */
struct twins {
    const struct partial *first; /* NULL if there is none. */
    uint32_t shape;
    struct verdict verdict;
    const struct step *taken_by; /* NULL, or the step that last took the event for one of them... */
    size_t made_at;              /* ...and where in `made` that longer match is. */
};

struct meeting {
    struct workspace *work;
    struct keyed *keyed;
    const struct rule *rule;
    uint64_t gates;
    size_t partial_size;
    event_time earliest_deadline;
    struct twins twins;
};

static inline bool holds(const struct meeting *meeting, const struct condition *condition) {
    return (meeting->gates & condition->gate) &&
           (!condition->rest || evaluate_condition(meeting->work->evaluator, condition->rest));
}

static void complete(const struct meeting *meeting, struct trail *trail, uint64_t start) {
    struct workspace *work = meeting->work;
    outcomes_add(&work->completed,
                 (struct outcome){trail_retain(trail), start, work->event->time, false, false, false, 0});
}

static inline void update_registers(struct meeting *meeting, const struct step *step,
                                    const struct partial *from, struct partial *longer) {
    struct twins *twins = &meeting->twins;
    const char *made = meeting->work->made.data;
    bool is_known = twins->taken_by == step;
    if (is_known) from = (const struct partial *)(made + twins->made_at);
    for (uint32_t i = 0; i < meeting->rule->register_count; i++) longer->registers[i] = from->registers[i];
    if (is_known) return;
    for (size_t i = 0; i < step->aggregate_count; i++) {
        aggregate_update(step->aggregates[i], longer->registers + step->aggregates[i]->first_register,
                         meeting->work->copy);
    }
    twins->taken_by = step;
    twins->made_at = (size_t)((const char *)longer - made);
}

/* Makes the longer match. The shorter one's trail does not count it yet. */
__attribute__((always_inline)) static inline void take(struct meeting *meeting, const struct partial *from,
                                                       const struct way *way, unsigned way_index) {
    struct workspace *work = meeting->work;
    const struct state *state = &meeting->rule->automaton.states[way->target];
    struct trail *trail = trail_extend(&work->pool, from->trail, from->length + 1, lasting_event(work),
                                       meeting->keyed->tick, way->step, (uint8_t)way_index);
    trace(work, meeting->keyed, TRACE_TOOK, trail, way->step);
    if (state->completes) complete(meeting, trail, from->start);
    if (!state->way_count) return;

    struct partial *longer = buffer_extend(&work->made, meeting->partial_size);
    *longer = (struct partial){
        trail_retain(trail), from->start, from->start_time, state_all_ways(state), from->length + 1,
        way->target,         true,        from->silenced,   from->only_follows};
    if (meeting->rule->register_count)
        update_registers(meeting, &meeting->rule->steps[way->step], from, longer);
    meeting->keyed->wants |= state->wants;
    if (meeting->rule->automaton.has_gaps)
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

/* Tries each open way in order. */
static struct verdict try_ways(const struct meeting *meeting, const struct partial *partial,
                               const struct state *state) {
    struct verdict verdict = {0};
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        uint64_t bit = ways & -ways;
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        const struct step *step = &meeting->rule->steps[way->step];
        if (way->yields_to & verdict.took) continue;
        if (way->kind == WAY_SILENCE) verdict.open |= bit;
        verdict.completes |= way->kind == WAY_ONE_MORE;
        if (way->kind >= WAY_SILENCE || ends_group(meeting, step)) continue;

        bool stopped = holds(meeting, &step->until);
        if (stopped && way->repeats) continue;
        bool fits = holds(meeting, &step->where);
        if (way->kind == WAY_THEN_ANY || (way->kind == WAY_THEN && !fits)) verdict.open |= bit;
        if (fits && !stopped) verdict.took |= bit;
    }
    if ((verdict.took & 1) && state->ways[0].supersedes) verdict.open = 0;
    return verdict;
}

static void judge(struct meeting *meeting, const struct partial *partial, const struct state *state) {
    struct workspace *work = meeting->work;
    work->evaluator->trail = partial->trail;
    work->evaluator->registers = partial->registers;
    bool is_forbidden = meets_guard(meeting, partial, state);
    struct verdict verdict = is_forbidden ? (struct verdict){0} : try_ways(meeting, partial, state);
    if (!is_forbidden && !(verdict.open | verdict.took | verdict.completes) && partial->trail)
        trace(work, meeting->keyed, TRACE_BROKEN, partial->trail, 0);
    evaluator_forget(work->evaluator);
    bool can_have_twins = !meeting->rule->reads_trail && !work->tracer;
    meeting->twins = (struct twins){can_have_twins ? partial : NULL, state->shape, verdict, NULL, 0};
}

static inline bool is_twin(const struct meeting *meeting, const struct partial *partial,
                           const struct state *state) {
    const struct partial *first = meeting->twins.first;
    if (!first || state->shape != meeting->twins.shape || partial->open != first->open ||
        partial->untouched != first->untouched)
        return false;
    for (uint32_t i = 0; i < meeting->rule->register_count; i++) {
        if (!value_is_identical(partial->registers[i], first->registers[i])) return false;
    }
    return true;
}

/* Leaves the partial match as it is, and returns how many longer ones it has made. */
__attribute__((always_inline)) static inline uint32_t
meet(struct meeting *meeting, const struct partial *partial, const struct state *state) {
    if (!is_twin(meeting, partial, state)) judge(meeting, partial, state);
    uint32_t children = 0;
    for (uint64_t ways = meeting->twins.verdict.took; ways; ways &= ways - 1, children++)
        take(meeting, partial, &state->ways[__builtin_ctzll(ways)], (unsigned)__builtin_ctzll(ways));
    if (meeting->twins.verdict.completes) complete(meeting, partial->trail, partial->start);
    return children;
}

/* Most often a partial match ends with one child, which takes its reference over, and the trail is left
 * alone. */
static void settle_references(struct workspace *work, struct trail *trail, uint32_t holders) {
    if (holders > 1) trail->references += holders - 1;
    if (!holders) trail_discard(work, trail);
}

/* Moves the survivors, and the longer matches beside them, to the workspace. That keeps the order by start.
 */
static void meet_range(struct meeting *meeting, struct range range) {
    struct keyed *keyed = meeting->keyed;
    struct workspace *work = meeting->work;
    for (size_t i = range.from; i < range.to; i++) {
        const struct partial *partial = keyed_partial(keyed, i);
        if (!partial->trail) {
            INVARIANT(keyed->crowd);
            keyed->crowd->holes--;
            continue;
        }
        const struct state *state = partial_state(meeting->rule, partial);
        bool is_wanted = state->wants & meeting->gates;
        uint32_t children = is_wanted ? meet(meeting, partial, state) : 0;
        uint64_t open = is_wanted ? meeting->twins.verdict.open : partial->open;
        if (open) {
            struct partial *survivor =
                memcpy(buffer_extend(&work->made, meeting->partial_size), partial, meeting->partial_size);
            survivor->open = open;
            survivor->untouched = false;
            keyed->wants |= state->wants;
        }
        settle_references(work, partial->trail, children + (open != 0));
    }
    meeting->twins.first = NULL;
    if (meeting->rule->automaton.ambiguous) partials_merge_equal(&work->pool, meeting->rule, &work->made);
}

static void enter_made(const struct meeting *meeting) {
    const struct buffer *made = &meeting->work->made;
    for (size_t at = 0; at < made->size; at += meeting->partial_size)
        crowd_enter(meeting->work, meeting->keyed, (const struct partial *)(made->data + at));
}

/* A group that grows shifts those after it. Before that costs more than a scan, the rest are scanned. */
static void meet_called(struct meeting *meeting) {
    struct workspace *work = meeting->work;
    struct keyed *keyed = meeting->keyed;
    for (size_t i = 0, moved = 0; i < work->called_count; i++) {
        struct range group = keyed_group(keyed, work->called[i]);
        meet_range(meeting, group);
        bool has_swollen = work->made.size / meeting->partial_size > group.to - group.from + SHIFTS_MAX;
        if (has_swollen || moved > SHIFTS_MAX * (size_t)keyed->count) {
            meet_range(meeting, (struct range){group.to, keyed->count});
            keyed->count = (uint32_t)group.from;
            crowd_disperse(work, keyed);
            return;
        }
        enter_made(meeting);
        moved += keyed_replace(work, keyed, group);
        work->made.size = 0;
    }
}

static void meet_started(struct meeting *meeting) {
    struct keyed *keyed = meeting->keyed;
    if (keyed->crowd && crowd_call(meeting->work, keyed, meeting->gates)) {
        meet_called(meeting);
        return;
    }
    keyed->wants = 0;
    meet_range(meeting, (struct range){0, keyed->count});
    keyed->count = 0;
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
    work->blank->open = state_all_ways(meeting->rule->automaton.states);
    work->blank->only_follows = meeting->keyed->instance->member.retiring;
    meet(meeting, work->blank, meeting->rule->automaton.states);
}

/* What meet_empty() would come to. */
static void start_plainly(struct workspace *work, struct keyed *keyed, struct event *event) {
    const struct opening *opening = &keyed->instance->opening;
    struct trail *trail = trail_extend(&work->pool, NULL, 1, event, keyed->tick, opening->step, 0);
    struct partial *partial = keyed_extend(&work->pool, keyed, 1);
    *partial = (struct partial){trail_retain(trail),
                                keyed->tick,
                                event->time,
                                opening->open,
                                1,
                                opening->state,
                                true,
                                false,
                                keyed->instance->member.retiring};
    keyed->wants |= opening->wants;
    if (keyed->crowd) crowd_enter(work, keyed, partial);
}

void open_key(struct workspace *work, struct keyed *keyed, struct event *event) {
    keyed->tick++;
    if (keyed->instance->is_streak) keyed->wants = keyed_rule(keyed)->automaton.wants;
    start_plainly(work, keyed, event);
}

event_time meet_event(struct workspace *work, struct keyed *keyed, uint64_t gates) {
    const struct instance *instance = keyed->instance;
    struct meeting meeting = {work, keyed, keyed_rule(keyed), gates, keyed->partial_size, TIME_MAX, {0}};
    uint64_t starters = instance->starters;
    work->made.size = 0;
    keyed->tick++;
    if (keyed->crowd || (keyed->wants & gates && !instance->is_streak)) crowd_review(work, keyed);
    if (instance->is_streak) {
        if (streak_prepare(work, keyed, gates)) meet_started(&meeting);
        if (keyed->count) starters = meeting.rule->automaton.states[0].wants;
        keyed->wants = meeting.rule->automaton.wants;
    } else if (keyed->wants & gates) {
        meet_started(&meeting);
    }
    if (starters & gates && !instance->opening.open) meet_empty(&meeting);
    if (keyed->crowd) enter_made(&meeting);
    if (work->made.size)
        keyed_append(&work->pool, keyed, work->made.data, work->made.size / keyed->partial_size);
    if (starters & gates && instance->opening.open) start_plainly(work, keyed, lasting_event(work));
    return meeting.earliest_deadline;
}
