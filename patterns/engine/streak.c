/* Patterns like `fail{5,} then ok`, in which the earliest start wins and discards the rest.
 *
 * Each of their partial matches would take every later `fail`, at a cost of n² for n of them. But each of
 * those events also starts a partial match, so the key's list of starts already says what any of them would
 * have taken. So none is made longer until an `ok` comes, and then only the first. */
#include "patterns/engine/keyed.h"

/* The first partial match has yet to take the last events of those from here on. */
static size_t first_untaken(const struct keyed *keyed) {
    return keyed_count_before(keyed, keyed_partial(keyed, 0)->trail->tick + 1);
}

static void catch_up(struct workspace *work, struct keyed *keyed) {
    struct partial leader = *keyed_partial(keyed, 0);
    trail_retain(leader.trail);
    for (size_t i = first_untaken(keyed); i < keyed->count; i++) {
        const struct trail *later = keyed_partial(keyed, i)->trail;
        leader.trail = trail_retain(trail_extend(&work->pool, leader.trail, ++leader.length, later->event,
                                                 later->tick, later->step, 0));
        leader.state = partial_state(keyed_rule(keyed), &leader)->ways[0].target;
    }
    leader.open = state_all_ways(partial_state(keyed_rule(keyed), &leader));
    keyed_drop(work, keyed, keyed->count);
    keyed_append(&work->pool, keyed, (const char *)&leader, 1);
}

bool streak_prepare(struct workspace *work, struct keyed *keyed, uint64_t gates) {
    const struct rule *rule = keyed_rule(keyed);
    const struct element *loop = rule->ir->steps[0];
    if (gates & rule->unless.gate) keyed_drop(work, keyed, keyed->count);
    if (!keyed->count || !(gates & rule->steps[1].where.gate) ||
        (loop->greedy.size && (gates & rule->steps[0].where.gate)) ||
        keyed_partial(keyed, 0)->length + keyed->count - first_untaken(keyed) < loop->rounds_min)
        return false;
    catch_up(work, keyed);
    return true;
}
