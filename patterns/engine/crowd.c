/* Spares an event the scan of a key that has many partial matches.
 *
 * A crowd keeps rolls of starts: one for each gate that some partial match waits for, one for each value that
 * a step like `v == $a.v` waits for, and under `skip overlapping` one for each event that has been taken. A
 * roll is only a hint. It may name starts that are gone or have no use for the event, so nothing is ever
 * struck off: a roll is used up when it is called, and all are written anew when they have grown stale. */
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/value/number.h"
#include "patterns/engine/keyed.h"

/* A key gets a crowd when it has been scanned so often at such a size. */
enum { CROWD_PARTIALS_MIN = 64, CROWD_SCANS_MIN = 32 };

enum roll_kind { ROLL_GATE, ROLL_VALUE, ROLL_ANY_VALUE, ROLL_EVENT };

struct mention {
    struct mention *next;
    uint64_t start;
};

static uint64_t roll_name(enum roll_kind kind, uint64_t which, uint64_t value) {
    return hash_bytes((uint64_t[]){kind, which, value}, 3 * sizeof(uint64_t));
}

/* Equal for values that are equal, as 42, 42.0 and "42" are. */
static uint64_t hash_of_value(struct value value) {
    if (number_from(&value)) return (struct value){.real = number_real(value) + 0.0}.big;
    return !truth_from(&value) && value_has_text(value) ? hash_bytes(value.text, value.size) : value.big;
}

enum equals { EQUALS_NOTHING, EQUALS_ITS_LIKE, EQUALS_OTHERS };

/* Names the roll by one side of each of the step's equalities. Null equals nothing. An array or an object
 * equals values that it has no hash in common with, so the step has one roll for all of those. */
static enum equals value_roll(struct evaluator *evaluator, const struct rule *rule, uint32_t step,
                              enum side side, uint64_t *name) {
    const struct equalities *equalities = &rule->automaton.equalities[step];
    enum equals equals = EQUALS_ITS_LIKE;
    *name = step;
    for (size_t i = 0; i < equalities->count && equals != EQUALS_NOTHING; i++) {
        struct value value = evaluate(evaluator, equalities->items[i].sides[side]);
        if (value.type == VALUE_NULL) equals = EQUALS_NOTHING;
        if (value.type == VALUE_ARRAY || value.type == VALUE_OBJECT) equals = EQUALS_OTHERS;
        *name = roll_name(ROLL_VALUE, *name, hash_of_value(value));
    }
    if (equals == EQUALS_OTHERS) *name = roll_name(ROLL_ANY_VALUE, step, 0);
    evaluator_forget(evaluator);
    return equals;
}

static struct mention *find_roll(const struct crowd *crowd, uint64_t name) {
    return table_next(&crowd->rolls, name, &(size_t){table_first(&crowd->rolls, name)});
}

static void enter(struct workspace *work, struct crowd *crowd, uint64_t name, uint64_t start) {
    struct mention *first = find_roll(crowd, name), *mention = pool_take(&work->pool, sizeof *mention);
    *mention = (struct mention){first ? first->next : NULL, start};
    if (first) first->next = mention;
    if (!first) table_add(&crowd->rolls, name, mention);
    crowd->mentions++;
}

static void enter_by_value(struct workspace *work, const struct keyed *keyed, const struct partial *partial,
                           uint32_t step) {
    uint64_t name = 0;
    if (keyed_rule(keyed)->automaton.equalities[step].count &&
        value_roll(work->evaluator, keyed_rule(keyed), step, MATCH_SIDE, &name) != EQUALS_NOTHING)
        enter(work, keyed->crowd, name, partial->start);
}

static void enter_needs(struct workspace *work, const struct keyed *keyed, const struct partial *partial) {
    const struct state *state = partial_state(keyed_rule(keyed), partial);
    for (uint64_t gates = state->wants_always; gates; gates &= gates - 1)
        enter(work, keyed->crowd, roll_name(ROLL_GATE, gates & -gates, 0), partial->start);
    work->evaluator->trail = partial->trail;
    work->evaluator->registers = partial->registers;
    for (uint64_t ways = partial->open; ways; ways &= ways - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        if (way->kind < WAY_SILENCE) enter_by_value(work, keyed, partial, way->step);
    }
    for (uint32_t i = 0; i < state->guard_count; i++) enter_by_value(work, keyed, partial, state->guards[i]);
}

/* The event that starts a match needs no roll, since its tick is the start. */
static void enter_event(struct workspace *work, const struct keyed *keyed, const struct trail *trail,
                        uint64_t start) {
    if (trail->earlier && keyed_rule(keyed)->ir->skip == SKIP_OVERLAPPING)
        enter(work, keyed->crowd, roll_name(ROLL_EVENT, trail->tick, 0), start);
}

void crowd_enter(struct workspace *work, const struct keyed *keyed, const struct partial *partial) {
    enter_needs(work, keyed, partial);
    if (partial->untouched) enter_event(work, keyed, partial->trail, partial->start);
}

static void add_called(struct workspace *work, uint64_t start) {
    work->called = alloc_reserve(work->called, &work->called_capacity, work->called_count + 1, sizeof start);
    work->called[work->called_count++] = start;
}

static void call(struct workspace *work, struct crowd *crowd, uint64_t name) {
    struct mention *mention = find_roll(crowd, name);
    if (mention) table_remove(&crowd->rolls, name, mention);
    for (struct mention *next; mention; mention = next, crowd->mentions--) {
        next = mention->next;
        add_called(work, mention->start);
        pool_give(&work->pool, mention, sizeof *mention);
    }
}

static int by_number(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void keep_each_once(struct workspace *work) {
    if (work->called_count < 2) return;
    qsort(work->called, work->called_count, sizeof *work->called, by_number);
    size_t kept = 1;
    for (size_t i = 1; i < work->called_count; i++) {
        if (work->called[i] != work->called[kept - 1]) work->called[kept++] = work->called[i];
    }
    work->called_count = kept;
}

bool crowd_call(struct workspace *work, struct keyed *keyed, uint64_t gates) {
    const struct rule *rule = keyed_rule(keyed);
    bool needs_scan = false;
    work->called_count = 0;
    for (uint64_t rest = gates & keyed->wants; rest; rest &= rest - 1)
        call(work, keyed->crowd, roll_name(ROLL_GATE, rest & -rest, 0));
    for (uint32_t step = 0; step < rule->ir->step_count; step++) {
        uint64_t name = 0;
        if (!rule->automaton.equalities[step].count || !(gates & rule->steps[step].where.gate)) continue;
        enum equals equals = value_roll(work->evaluator, rule, step, EVENT_SIDE, &name);
        needs_scan |= equals == EQUALS_OTHERS;
        if (equals != EQUALS_ITS_LIKE) continue;
        call(work, keyed->crowd, name);
        call(work, keyed->crowd, roll_name(ROLL_ANY_VALUE, step, 0));
    }
    if (needs_scan || work->called_count > keyed->count / 2) {
        crowd_disperse(work, keyed);
        return false;
    }
    keep_each_once(work);
    return true;
}

void crowd_call_sharers(struct workspace *work, const struct keyed *keyed, const struct outcomes *matches) {
    work->called_count = 0;
    for (const struct outcome *match = matches->items; match < matches->items + matches->count; match++) {
        for (const struct trail *trail = match->trail; trail && match->chosen; trail = trail->earlier) {
            add_called(work, trail->tick);
            call(work, keyed->crowd, roll_name(ROLL_EVENT, trail->tick, 0));
        }
    }
    keep_each_once(work);
}

void crowd_disperse(struct workspace *work, struct keyed *keyed) {
    keyed_close_holes(work, keyed);
    struct table *rolls = &keyed->crowd->rolls;
    for (size_t i = 0; i < rolls->capacity; i++) {
        for (struct mention *mention = rolls->slots[i].item, *next; mention; mention = next) {
            next = mention->next;
            pool_give(&work->pool, mention, sizeof *mention);
        }
    }
    table_fini(rolls);
    free(keyed->crowd);
    keyed->crowd = NULL;
    keyed->scans = 0;
}

/* Trails share their nodes, so each is marked when it has been entered. */
static void gather(struct workspace *work, struct keyed *keyed) {
    size_t count = keyed->count;
    INVARIANT(count);
    keyed->crowd = alloc_zeroed(1, sizeof *keyed->crowd);
    for (size_t i = 0; i < keyed->count; i++) {
        const struct partial *partial = keyed_partial(keyed, i);
        enter_needs(work, keyed, partial);
        for (struct trail *trail = partial->trail; trail && !trail->marked; trail = trail->earlier) {
            trail->marked = true;
            enter_event(work, keyed, trail, partial->start);
        }
    }
    for (size_t i = 0; i < keyed->count; i++) {
        for (struct trail *trail = keyed_partial(keyed, i)->trail; trail && trail->marked;
             trail = trail->earlier)
            trail->marked = false;
    }
    keyed->crowd->mentions_each = keyed->crowd->mentions / count + 1;
}

void crowd_review(struct workspace *work, struct keyed *keyed) {
    const struct crowd *crowd = keyed->crowd;
    if (!crowd) {
        if (keyed->count >= CROWD_PARTIALS_MIN && !keyed->instance->has_gaps && !keyed->is_traced &&
            ++keyed->scans >= CROWD_SCANS_MIN)
            gather(work, keyed);
    } else if (keyed_live(keyed) < CROWD_PARTIALS_MIN / 2) {
        crowd_disperse(work, keyed);
    } else if (crowd->mentions > 4 * crowd->mentions_each * keyed_live(keyed)) {
        crowd_disperse(work, keyed);
        gather(work, keyed);
    } else if (crowd->holes > keyed->count / 2) {
        keyed_close_holes(work, keyed);
    }
}
