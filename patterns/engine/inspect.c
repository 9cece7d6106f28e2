#include "patterns/engine/inspect.h"

#include "base/containers/hash.h"
#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"

enum { KEYS_SAMPLED_MAX = 20000 };

void matcher_measure(struct matcher *matcher, const struct clock *clock) {
    matcher->clock = clock;
}

struct member_counts matcher_counts(struct matcher *matcher, const struct member *member) {
    struct instance *instance = matcher->instances[member->slot];
    dormant_expire(matcher, instance);
    const struct measures *measures = instance->measures ? instance->measures : &(struct measures){0};
    return (struct member_counts){instance->keys.count + instance->sleepers.count,
                                  instance->partials + instance->sleepers.count, instance->incidents,
                                  measures->events, measures->cost};
}

struct member_counts matcher_take_counts(struct matcher *matcher, const struct member *member) {
    struct member_counts counts = matcher_counts(matcher, member);
    struct measures *measures = matcher->instances[member->slot]->measures;
    if (measures) measures->events = measures->cost = 0;
    return counts;
}

static void count_partials(const struct instance *instance, struct step_counts *counts) {
    uint64_t sampled[STEPS_MAX] = {0}, total = 0;
    for (size_t i = 0, keys = 0; i < instance->keys.capacity && keys < KEYS_SAMPLED_MAX; i++) {
        const struct keyed *keyed = instance->keys.slots[i].item;
        keys += keyed != NULL;
        for (size_t j = 0; keyed && j < keyed->count; j++) {
            const struct trail *trail = keyed_partial(keyed, j)->trail;
            if (!trail) continue;
            sampled[trail->step] += 1U + keyed->followers;
            total += 1U + keyed->followers;
        }
    }
    for (size_t step = 0; total && step < instance->member.rule->ir->step_count; step++)
        counts[step].partials += (uint64_t)((__int128)sampled[step] * instance->partials / total);
}

void matcher_count_steps(struct matcher *matcher, uint32_t serial, struct step_counts *counts) {
    struct instance *instance = find_instance(matcher, serial);
    if (!instance) return;
    const struct rule *rule = instance->member.rule;
    for (size_t step = 0; instance->measures && step < rule->ir->step_count; step++)
        counts[step].events += instance->measures->passed[gate_number(rule, rule->steps[step].where.gate)];
    count_partials(instance, counts);
    dormant_expire(matcher, instance);
    if (instance->sleepers.count) counts[instance->opening.step].partials += instance->sleepers.count;
}

/* In a streak, a partial match has in effect taken the events of all that came after it. */
static struct partial_view view_of(const struct keyed *keyed, size_t index,
                                   const struct trail *shown[PAIRS_SHOWN_MAX]) {
    const struct partial *partial = keyed_partial(keyed, index);
    const struct rule *rule = keyed_rule(keyed);
    size_t untaken =
        keyed->instance->is_streak ? keyed_count_before(keyed, partial->trail->tick + 1) : keyed->count;
    struct partial_view view = {rule,
                                partial_state(rule, partial),
                                partial->open,
                                partial->start_time,
                                partial_deadline(rule, partial),
                                partial->length + keyed->count - untaken,
                                0,
                                NULL};
    for (size_t i = untaken; i < keyed->count && !view.state->ways->supersedes; i++) {
        view.state = &rule->automaton.states[view.state->ways->target];
        view.open = state_all_ways(view.state);
    }
    const struct trail **first = shown + PAIRS_SHOWN_MAX;
    for (size_t i = keyed->count; i > untaken && first > shown;) *--first = keyed_partial(keyed, --i)->trail;
    for (const struct trail *pair = partial->trail; pair && first > shown; pair = pair->earlier)
        *--first = pair;
    view.shown = first;
    view.shown_count = (size_t)(shown + PAIRS_SHOWN_MAX - first);
    return view;
}

void matcher_view_key(struct matcher *matcher, const struct member *member, struct text key,
                      struct key_summary *summary,
                      void (*show)(void *context, const struct partial_view *view), void *context) {
    struct instance *instance = matcher->instances[member->slot];
    uint64_t hash = hash_bytes(key.data, key.size);
    struct sleeper *sleeper = dormant_find(matcher, instance, key, hash);
    if (sleeper) store_key(matcher, dormant_wake(matcher, instance, sleeper));
    struct keyed *keyed = find_key(instance, key, hash);
    if (!keyed) return;
    convoy_disband(&matcher->work, keyed);
    summary->partials += keyed_live(keyed);
    summary->queued += keyed_queued(keyed);
    summary->window_events += keyed->watch && keyed->watch->window ? keyed->watch->window->entries.count : 0;
    summary->has_incident |= keyed->has_incident;
    for (size_t i = 0, count = 0; i < keyed->count && count < PARTIALS_SHOWN_MAX; i++) {
        if (!keyed_partial(keyed, i)->trail || keyed_partial(keyed, i)->only_follows) continue;
        const struct trail *shown[PAIRS_SHOWN_MAX];
        struct partial_view view = view_of(keyed, i, shown);
        show(context, &view);
        count++;
    }
}

void matcher_visit_incidents(const struct matcher *matcher, const struct member *member, uint64_t most,
                             void (*visit)(void *context, const struct rule *rule, struct text key,
                                           struct text memo),
                             void *context) {
    const struct instance *instance = matcher->instances[member->slot];
    for (size_t i = 0, found = 0; i < instance->keys.capacity && found < most && found < instance->incidents;
         i++) {
        const struct keyed *keyed = instance->keys.slots[i].item;
        if (!keyed || !keyed->has_incident) continue;
        visit(context, member->rule, (struct text){keyed->key, keyed->key_size}, keyed->watch->incident);
        found++;
    }
}
