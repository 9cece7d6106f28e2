/* How the matcher takes on, rewords, retires and drops rules. */
#include <glib.h>
#include <stdlib.h>

#include "patterns/engine/keyed.h"

struct instance *find_instance(const struct matcher *matcher, uint64_t serial) {
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        if (matcher->instances[slot] && matcher->instances[slot]->member.serial == serial)
            return matcher->instances[slot];
    }
    return NULL;
}

uint64_t instance_clear(struct matcher *matcher, struct instance *instance, enum resolve_reason reason,
                        bool is_in_turn) {
    uint64_t dropped = dormant_clear(matcher, instance);
    for (size_t i = 0; i < instance->keys.capacity; i++) {
        struct keyed *keyed = instance->keys.slots[i].item;
        if (!keyed) continue;
        if (matcher->work.handler) incident_abandon(&matcher->work, keyed, reason, is_in_turn);
        dropped += keyed_live(keyed) + keyed_queued(keyed);
        count_awake(matcher, instance, keyed->hash, -1);
        keyed_free(matcher, keyed);
    }
    table_fini(&instance->keys);
    release_discarded(&matcher->work);
    return dropped;
}

static void change_level(struct matcher *matcher, const struct instance *instance, uint32_t level) {
    struct timers *from = deadlines_of(matcher, instance);
    for (size_t i = 0; i < instance->keys.capacity; i++) {
        struct keyed *keyed = instance->keys.slots[i].item;
        if (!keyed || !timer_is_set(&keyed->deadline)) continue;
        event_time due = timers_due(from, &keyed->deadline);
        timers_set(from, &keyed->deadline, TIME_MAX);
        timers_set(&matcher->levels[level].deadlines, &keyed->deadline, due);
    }
}

static void forget_idle_keys(struct matcher *matcher, struct instance *instance) {
    struct keyed **idle = alloc_zeroed(instance->keys.count, sizeof(struct keyed *));
    size_t count = 0;
    for (size_t i = 0; i < instance->keys.capacity; i++) {
        struct keyed *keyed = instance->keys.slots[i].item;
        if (keyed && !keyed->count && !watch_is_needed(keyed)) idle[count++] = keyed;
    }
    while (count) remove_key(matcher, idle[--count]);
    free(idle);
}

static struct opening opening_of(const struct rule *rule) {
    const struct state *empty = rule->automaton.states, *first = &rule->automaton.states[empty->ways->target];
    const struct step *step = &rule->steps[empty->ways->step];
    if (empty->way_count != 1 || empty->guard_count || rule->unless.gate || rule->register_count ||
        rule->automaton.has_gaps || step->where.rest || step->until.gate || step->group_until_count ||
        first->completes)
        return (struct opening){0};
    return (struct opening){first->wants, state_all_ways(first), empty->ways->target, empty->ways->step};
}

static void summarize(struct instance *instance, const struct rule *rule) {
    const struct rule_ir *ir = rule->ir;
    instance->within = ir->within;
    instance->partial_size = (uint32_t)partial_size(rule);
    instance->is_on = switch_memo_for(rule->variable);
    instance->opening = ir->pattern ? opening_of(rule) : (struct opening){0};
    instance->has_pattern = ir->pattern;
    instance->has_watch = rule->has_watch;
    instance->has_gaps = rule->automaton.has_gaps;
    instance->has_filter = rule->filter_rest;
    instance->is_streak = rule->automaton.is_streak;
    instance->has_convoys = ir->pattern && rule_has_convoys(rule);
    instance->expires_quietly = ir->pattern && !instance->has_gaps && !ir->timeout_alert &&
                                !element_is_negation(element_last_child(ir->pattern));
}

/* A start can be dormant if it has a deadline, and nothing but a later event can make anything of it. */
static uint64_t wakers_of(const struct instance *instance) {
    const struct rule *rule = instance->member.rule;
    if (!instance->starters || !instance->opening.open || !instance->expires_quietly || instance->has_watch ||
        rule->expected || instance->within == TIME_MAX)
        return 0;
    return instance->is_streak ? rule->automaton.wants : instance->starters | instance->opening.wants;
}

static void enlist(struct matcher *matcher, struct instance *instance, const struct member *member) {
    bool is_new = !instance->partial_size;
    if (member->retiring || instance->member.rule != member->rule || instance->member.level != member->level)
        dormant_wake_all(matcher, instance);
    if (instance->member.level != member->level) change_level(matcher, instance, member->level);
    if (instance->member.rule != member->rule)
        instance->may_lack_fields |= rule_keeps_more(member->rule, instance->member.rule);
    instance->has_just_retired = member->retiring && !instance->member.retiring;
    instance->heir = NULL;
    instance->member = *member;
    summarize(instance, member->rule);
    instance->starters =
        member->retiring || !member->rule->ir->pattern ? 0 : member->rule->automaton.states[0].wants;
    if (is_new) instance->is_lodger = wakers_of(instance);
    instance->wakers = instance->is_lodger ? wakers_of(instance) : 0;
    matcher->callers[member->slot] = instance->is_lodger ? instance->starters : UINT64_MAX;
    if (!member->retiring || instance->finished) return;
    matcher->retiring = alloc_reserve(matcher->retiring, &matcher->retiring_capacity,
                                      matcher->retiring_count + 1, sizeof(struct instance *));
    matcher->retiring[matcher->retiring_count++] = instance;
}

/* The instances that start matches, by their rules' variables. */
static GHashTable *current_versions(const struct matcher *matcher) {
    GHashTable *current = g_hash_table_new(NULL, NULL);
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        if (instance && !instance->member.retiring)
            g_hash_table_insert(current, (void *)instance->member.rule->variable, instance);
    }
    return current;
}

static void abandon_incidents(struct matcher *matcher, const struct instance *instance,
                              enum resolve_reason reason) {
    for (size_t i = 0; i < instance->keys.capacity; i++) {
        struct keyed *keyed = instance->keys.slots[i].item;
        if (!keyed) continue;
        incident_abandon(&matcher->work, keyed, reason, false);
        keyed_recount(keyed);
    }
}

/* An heir on another level is at another time, so the matches that the old version has yet to finish cannot
 * be subject to it. */
static void retire(struct matcher *matcher, struct instance *old, GHashTable *current) {
    struct instance *heir = g_hash_table_lookup(current, old->member.rule->variable);
    if (heir && heir->member.rule->input_version == old->member.rule->input_version) {
        if (old->has_just_retired && old->has_watch) inherit_keys(matcher, old, heir);
        if (heir->has_watch && heir->member.level == old->member.level) old->heir = heir;
    } else if (old->has_just_retired && old->has_watch) {
        abandon_incidents(matcher, old, heir ? REASON_CHANGED : REASON_DELETED);
    }
    if (old->has_watch) forget_idle_keys(matcher, old);
}

uint64_t matcher_enlist(struct matcher *matcher, const struct active_rules *active_rules) {
    struct instance **before = matcher->instances;
    size_t before_count = matcher->slot_count;
    matcher->levels = alloc_reserve(matcher->levels, &matcher->level_capacity, active_rules->level_count,
                                    sizeof *matcher->levels);
    for (; matcher->level_count < active_rules->level_count; matcher->level_count++) {
        event_time reached = matcher->level_count ? matcher->levels->reached : TIME_MIN;
        matcher->levels[matcher->level_count] = (struct level){.reached = reached, .instant = TIME_MAX};
    }
    matcher->slot_count = matcher->retiring_count = 0;
    for (size_t i = 0; i < active_rules->count; i++) {
        if (active_rules->members[i].slot >= matcher->slot_count)
            matcher->slot_count = active_rules->members[i].slot + 1;
    }
    matcher->instances = alloc_zeroed(matcher->slot_count, sizeof(struct instance *));
    free(matcher->callers);
    matcher->callers = alloc_zeroed(matcher->slot_count, sizeof *matcher->callers);
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        struct instance *instance = member->slot < before_count ? before[member->slot] : NULL;
        if (instance && instance->member.serial == member->serial) {
            before[member->slot] = NULL;
        } else {
            instance = alloc_aligned(LINE_BYTES, sizeof *instance);
            *instance = (struct instance){.keys.pool = &matcher->shelves, .member = *member};
            if (matcher->clock)
                instance->measures = alloc_zeroed(1, sizeof(struct measures) +
                                                         (member->rule->gate_count + 1) * sizeof(uint64_t));
        }
        enlist(matcher, matcher->instances[member->slot] = instance, member);
    }
    GHashTable *current = current_versions(matcher);
    for (size_t i = 0; i < matcher->retiring_count; i++) retire(matcher, matcher->retiring[i], current);
    uint64_t dropped = 0;
    for (size_t slot = 0; slot < before_count; slot++) {
        if (!before[slot]) continue;
        const struct instance *successor = g_hash_table_lookup(current, before[slot]->member.rule->variable);
        before[slot]->member.is_read = successor && successor->member.is_read;
        dropped += instance_clear(matcher, before[slot], successor ? REASON_CHANGED : REASON_DELETED, false);
        free(before[slot]->measures);
        free(before[slot]);
    }
    g_hash_table_unref(current);
    free(before);
    return dropped;
}

uint64_t matcher_drop(struct matcher *matcher, const struct variable *rule, uint32_t level, bool is_in_turn) {
    uint64_t dropped = 0;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        if (instance && instance->member.rule->variable == rule &&
            (level == ANY_LEVEL || instance->member.level == level))
            dropped += instance_clear(matcher, instance, REASON_DISABLED, is_in_turn);
    }
    return dropped;
}

uint32_t matcher_take_finished(struct matcher *matcher) {
    for (size_t i = 0; i < matcher->retiring_count; i++) {
        struct instance *instance = matcher->retiring[i];
        if (instance->keys.count) continue;
        matcher->retiring[i] = matcher->retiring[--matcher->retiring_count];
        instance->finished = true;
        return instance->member.serial;
    }
    return 0;
}
