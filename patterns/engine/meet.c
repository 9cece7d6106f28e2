/* What an event does to a key's partial matches. */
#include "patterns/engine/keyed.h"

/* Shifting all of a key's partial matches so many times costs about as much as a scan. */
enum { SHIFTS_MAX = 4 };

struct meeting {
    struct workspace *work;
    struct keyed *keyed;
    const struct rule *rule;
    uint64_t gates;
    size_t partial_size;
    event_time earliest_deadline;
};

static void complete(const struct meeting *meeting, struct trail *trail, uint64_t start) {
    struct workspace *work = meeting->work;
    outcomes_add(&work->completed,
                 (struct outcome){trail_retain(trail), start, work->event->time, false, false, false, 0});
}

/* Makes the longer match. The shorter one's trail does not count it yet. */
static void take(struct meeting *meeting, const struct partial *from, const struct way *way,
                 unsigned way_index) {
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
    for (uint32_t i = 0; i < meeting->rule->register_count; i++) longer->registers[i] = from->registers[i];
    update_registers(&meeting->rule->steps[way->step], longer);
    meeting->keyed->wants |= state->wants;
    if (meeting->rule->automaton.has_gaps)
        meeting->earliest_deadline =
            time_min(meeting->earliest_deadline, partial_deadline(meeting->rule, longer));
}

/* Leaves the partial match as it is. */
static struct verdict meet(struct meeting *meeting, const struct partial *partial) {
    struct verdict verdict = judge(meeting->work, meeting->keyed, partial, meeting->gates);
    for (uint64_t ways = verdict.took; ways; ways &= ways - 1) {
        unsigned index = (unsigned)__builtin_ctzll(ways);
        take(meeting, partial, &partial_state(meeting->rule, partial)->ways[index], index);
    }
    if (verdict.completes) complete(meeting, partial->trail, partial->start);
    return verdict;
}

/* Most often a partial match ends with one child, which takes its reference over, and the trail is left
 * alone. */
static void settle_references(struct workspace *work, struct trail *trail, struct verdict verdict) {
    uint32_t holders = verdict.open != 0;
    for (uint64_t ways = verdict.took; ways; ways &= ways - 1) holders++;
    if (holders > 1) trail->references += holders - 1;
    if (!holders) trail_discard(work, trail);
}

/* Moves the survivors, and the longer matches beside them, to the workspace. That keeps the order by start.
 */
static void meet_range(struct meeting *meeting, struct range range) {
    struct keyed *keyed = meeting->keyed;
    struct workspace *work = meeting->work;
    for (size_t i = range.from; i < range.to; i++) {
        struct partial *partial = keyed_partial(keyed, i);
        if (!partial->trail) {
            INVARIANT(keyed->crowd);
            keyed->crowd->holes--;
            continue;
        }
        uint64_t wants = partial_state(meeting->rule, partial)->wants;
        struct verdict verdict =
            wants & meeting->gates ? meet(meeting, partial) : (struct verdict){.open = partial->open};
        if (verdict.open) {
            partial->open = verdict.open;
            partial->untouched = false;
            keyed->wants |= wants;
            buffer_add(&work->made, partial, meeting->partial_size);
        }
        settle_references(work, partial->trail, verdict);
    }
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

/* What meeting the empty match would come to. */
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
    struct meeting meeting = {work, keyed, keyed_rule(keyed), gates, keyed->partial_size, TIME_MAX};
    uint64_t starters = instance->starters;
    work->made.size = 0;
    keyed->tick++;
    bool is_streak = instance->is_streak && !keyed->is_traced,
         has_opening = instance->opening.open && !keyed->is_traced;
    if (instance->has_convoys && !keyed->is_traced && convoy_meet(work, keyed, gates)) return TIME_MAX;
    if (keyed->crowd || (keyed->wants & gates && !is_streak)) crowd_review(work, keyed);
    if (is_streak) {
        if (streak_prepare(work, keyed, gates)) meet_started(&meeting);
        if (keyed->count) starters = meeting.rule->automaton.states[0].wants;
        keyed->wants = meeting.rule->automaton.wants;
    } else if (keyed->wants & gates) {
        meet_started(&meeting);
    }
    if (starters & gates && !has_opening) meet(&meeting, empty_match(work, keyed));
    if (keyed->crowd) enter_made(&meeting);
    if (work->made.size)
        keyed_append(&work->pool, keyed, work->made.data, work->made.size / keyed->partial_size);
    if (starters & gates && has_opening) start_plainly(work, keyed, lasting_event(work));
    return meeting.earliest_deadline;
}
