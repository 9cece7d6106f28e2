/* Patterns that start with a loop, like `rise{5,} consecutive next drop`, in which each event of the loop
 * also starts a partial match. If conditions see no more of the loop than its last event, those partial
 * matches all take the same events, and most end together. So the first, the leader, stands for its
 * followers:
 *
 *     leader:     e1 e2 e3
 *     followers:     e2 e3
 *                       e3
 *
 * The leader is the key's only partial match, and each of its events but the first has started a follower.
 * When anything else happens than one more round or the end of them all, the convoy disbands. */
#include "patterns/engine/keyed.h"

/* Disbanding takes time with the square of this. */
enum { FOLLOWERS_MAX = 62 };
enum { FIRST_WAY = 1 }; /* Its bit. */

/* A follower has had fewer rounds than its leader. In such a state it has no way that the leader lacks. */
static bool is_in_loop(const struct state *state) {
    return state->way_count && state->ways[0].repeats && !state->guard_count && !state->completes;
}

bool rule_has_convoys(const struct rule *rule) {
    const struct state *empty = rule->automaton.states;
    return empty->way_count == 1 && is_in_loop(&rule->automaton.states[empty->ways->target]) &&
           !rule->steps[empty->ways->step].is_recalled && !rule->automaton.has_gaps &&
           !rule->automaton.is_streak;
}

/* By the first way of its state. */
static void go_round(struct workspace *work, const struct rule *rule, struct partial *partial,
                     struct event *event, uint64_t tick) {
    const struct way *way = partial_state(rule, partial)->ways;
    partial->trail =
        trail_retain(trail_extend(&work->pool, partial->trail, ++partial->length, event, tick, way->step, 0));
    partial->state = way->target;
    partial->open = state_all_ways(partial_state(rule, partial));
    update_registers(&rule->steps[way->step], partial);
}

bool convoy_meet(struct workspace *work, struct keyed *keyed, uint64_t gates) {
    if (keyed->count != 1 || keyed->crowd || keyed->queue) return false;
    const struct rule *rule = keyed_rule(keyed);
    struct partial *leader = keyed_partial(keyed, 0);
    const struct state *state = partial_state(rule, leader);
    if (leader->length != keyed->followers + 1U || leader->open != state_all_ways(state)) return false;

    struct verdict verdict = judge(work, keyed, leader, gates);
    if (verdict_is_fatal(verdict)) {
        keyed_drop(work, keyed, 1);
        return false;
    }
    bool starts =
        (keyed->instance->starters & gates) && judge(work, keyed, empty_match(work, keyed), gates).took;
    if (!starts && !verdict.took && verdict.open == leader->open) return true;

    const struct state *next = &rule->automaton.states[state->ways->target];
    if (!starts || verdict.took != FIRST_WAY || verdict.open || !is_in_loop(next) ||
        keyed->followers == FOLLOWERS_MAX) {
        convoy_disband(work, keyed);
        return false;
    }
    go_round(work, rule, leader, lasting_event(work), keyed->tick);
    keyed->wants |= next->wants;
    set_followers(work, keyed, keyed->followers + 1);
    return true;
}

void convoy_disband(struct workspace *work, struct keyed *keyed) {
    size_t count = keyed->followers;
    if (!count) return;
    const struct rule *rule = keyed_rule(keyed);
    const struct trail *taken[FOLLOWERS_MAX], *trail = keyed_partial(keyed, 0)->trail;
    for (size_t i = count; i--; trail = trail->earlier) taken[i] = trail;
    set_followers(work, keyed, 0);
    keyed_extend(&work->pool, keyed, count);
    for (size_t i = 0; i < count; i++) {
        struct partial *follower = memset(keyed_partial(keyed, i + 1), 0, keyed->partial_size);
        *follower =
            (struct partial){.start = taken[i]->tick, .start_time = taken[i]->event->time, .untouched = true};
        for (size_t j = i; j < count; j++) go_round(work, rule, follower, taken[j]->event, taken[j]->tick);
    }
}

void convoy_regroup(struct workspace *work, struct keyed *keyed, uint8_t followers) {
    for (size_t i = 1; i <= followers; i++) trail_release(&work->pool, keyed_partial(keyed, i)->trail);
    keyed->count -= followers;
    set_followers(work, keyed, followers);
}
