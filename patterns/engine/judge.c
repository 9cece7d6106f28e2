/* Decides what an event does to one partial match, and changes nothing. */
#include <stdlib.h>

#include "patterns/engine/keyed.h"

struct hearing {
    struct workspace *work;
    const struct keyed *keyed;
    const struct rule *rule;
    uint64_t gates;
};

static inline bool holds(const struct hearing *hearing, const struct condition *condition) {
    return (hearing->gates & condition->gate) &&
           (!condition->rest || evaluate_condition(hearing->work->evaluator, condition->rest));
}

static bool meets_guard(const struct hearing *hearing, const struct partial *partial,
                        const struct state *state) {
    for (uint32_t i = 0; i < state->guard_count; i++) {
        const struct step *guard = &hearing->rule->steps[state->guards[i]];
        if ((partial->untouched || !guard->only_next) && holds(hearing, &guard->where)) {
            trace(hearing->work, hearing->keyed, TRACE_FORBIDDEN, partial->trail, state->guards[i]);
            return true;
        }
    }
    if (!holds(hearing, &hearing->rule->unless)) return false;
    trace(hearing->work, hearing->keyed, TRACE_FORBIDDEN, partial->trail, UINT32_MAX);
    return true;
}

static bool ends_group(const struct hearing *hearing, const struct step *step) {
    for (size_t i = 0; i < step->group_until_count; i++) {
        if (holds(hearing, &step->group_untils[i])) return true;
    }
    return false;
}

/* Tries each open way in order. */
static struct verdict try_ways(const struct hearing *hearing, const struct partial *partial,
                               const struct state *state) {
    struct verdict verdict = {0};
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        uint64_t bit = ways & -ways;
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        const struct step *step = &hearing->rule->steps[way->step];
        if (way->yields_to & verdict.took) continue;
        if (way->kind == WAY_SILENCE) verdict.open |= bit;
        verdict.completes |= way->kind == WAY_ONE_MORE;
        if (way->kind >= WAY_SILENCE || ends_group(hearing, step)) continue;

        bool stopped = holds(hearing, &step->until);
        if (stopped && way->repeats) continue;
        bool fits = holds(hearing, &step->where);
        if (way->kind == WAY_THEN_ANY || (way->kind == WAY_THEN && !fits)) verdict.open |= bit;
        if (fits && !stopped) verdict.took |= bit;
    }
    if ((verdict.took & 1) && state->ways[0].supersedes) verdict.open = 0;
    return verdict;
}

struct verdict judge(struct workspace *work, const struct keyed *keyed, const struct partial *partial,
                     uint64_t gates) {
    const struct hearing hearing = {work, keyed, keyed_rule(keyed), gates};
    const struct state *state = partial_state(hearing.rule, partial);
    work->evaluator->trail = partial->trail;
    work->evaluator->registers = partial->registers;
    bool is_forbidden = meets_guard(&hearing, partial, state);
    struct verdict verdict = is_forbidden ? (struct verdict){0} : try_ways(&hearing, partial, state);
    if (!is_forbidden && verdict_is_fatal(verdict) && partial->trail)
        trace(work, keyed, TRACE_BROKEN, partial->trail, 0);
    evaluator_forget(work->evaluator);
    return verdict;
}

const struct partial *empty_match(struct workspace *work, const struct keyed *keyed) {
    if (work->blank_size < keyed->partial_size) {
        free(work->blank);
        work->blank = alloc_zeroed(1, keyed->partial_size);
        work->blank_size = keyed->partial_size;
    }
    work->blank->start = keyed->tick;
    work->blank->start_time = work->event->time;
    work->blank->open = state_all_ways(keyed_rule(keyed)->automaton.states);
    work->blank->only_follows = keyed->instance->member.retiring;
    return work->blank;
}
