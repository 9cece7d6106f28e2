#include "patterns/nfa/automaton.h"

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "patterns/nfa/rule.h"

/* What a state stands for. It has no padding, since it is hashed. */
struct place {
    const struct element *element;        /* The step or `all of` that took the last event. */
    uint32_t used;                        /* Of an `all of`: a bit for each step that has its event. */
    uint32_t rounds[GROUP_DEPTH_MAX + 1]; /* Of the groups around it, outermost first, then its own. */
};

struct known_place {
    struct place place;
    uint32_t state;
};

struct builder {
    const struct rule *rule;
    struct arena *scratch;
    struct table known;
    struct known_place **places; /* By state. Those not yet expanded are the work list. */
    size_t place_count;

    /* The state being expanded. */
    struct way ways[WAYS_MAX];
    uint16_t guards[STEPS_MAX];
    uint32_t way_count, guard_count;
    bool completes, too_many_ways;
};

static uint32_t state_of(struct builder *builder, const struct place *place) {
    uint64_t hash = hash_bytes(place, sizeof *place);
    struct known_place *known = NULL;
    for (size_t at = table_first(&builder->known, hash); (known = table_next(&builder->known, hash, &at));) {
        if (memcmp(&known->place, place, sizeof *place) == 0) return known->state;
    }
    known = arena_alloc(builder->scratch, sizeof *known);
    *known = (struct known_place){*place, (uint32_t)builder->place_count};
    table_add(&builder->known, hash, known);
    builder->places =
        arena_extend(builder->scratch, builder->places, builder->place_count, sizeof(struct known_place *));
    builder->places[builder->place_count++] = known;
    return known->state;
}

static void add_way(struct builder *builder, struct way way) {
    if (builder->way_count == WAYS_MAX) {
        builder->too_many_ways = true;
    } else {
        builder->ways[builder->way_count++] = way;
    }
}

static void add_guard(struct builder *builder, const struct element *negation) {
    for (uint32_t i = 0; i < builder->guard_count; i++) {
        if (builder->guards[i] == negation->step) return;
    }
    builder->guards[builder->guard_count++] = (uint16_t)negation->step;
}

static enum way_kind kind_of(enum link link) {
    return link == LINK_NEXT ? WAY_NEXT : link == LINK_THEN_ANY ? WAY_THEN_ANY : WAY_THEN;
}

/* The ways so far that lead to the element, if it is a greedy step: what a way that skips it yields to. To
 * skip a group is not to skip the steps in it. */
static uint64_t greedy_ways_to(const struct builder *builder, const struct element *element) {
    uint64_t ways = 0;
    for (uint32_t i = 0; element->is_greedy && i < builder->way_count; i++) {
        if (builder->ways[i].step == element->step) ways |= UINT64_C(1) << i;
    }
    return ways;
}

static void add_step_way(struct builder *builder, const struct element *step, const struct place *target,
                         enum way_kind kind, uint64_t yields_to) {
    add_way(builder, (struct way){yields_to, step->gap, state_of(builder, target), (uint16_t)step->step,
                                  .kind = kind});
}

static void add_unused_steps(struct builder *builder, struct place place, enum way_kind kind,
                             uint64_t yields_to) {
    uint32_t used = place.used, bit = 1;
    for (const struct element *step = place.element->first_child; step; step = step->next, bit <<= 1) {
        place.used = used | bit;
        if (!(used & bit)) add_step_way(builder, step, &place, kind, yields_to);
    }
}

/* Adds the ways that begin round number `round` of the element, which lies `depth` groups deep. */
static void enter(struct builder *builder, const struct element *element, struct place place, unsigned depth,
                  uint32_t round, enum way_kind kind, uint64_t yields_to) {
    uint32_t last_that_matters = element->rounds_max != ROUNDS_UNLIMITED ? element->rounds_max
                                 : element->rounds_min                   ? element->rounds_min
                                                                         : 1;
    memset(place.rounds + depth, 0, (COUNT_OF(place.rounds) - depth) * sizeof *place.rounds);
    place.rounds[depth] = round < last_that_matters ? round : last_that_matters;
    place.element = element;
    place.used = 0;
    if (element->kind == ELEMENT_STEP) add_step_way(builder, element, &place, kind, yields_to);
    if (element->kind == ELEMENT_ALL_OF) add_unused_steps(builder, place, kind, yields_to);
    if (element->kind != ELEMENT_GROUP) return;
    for (const struct element *child = element->first_child; child; child = child->next) {
        enter(builder, child, place, depth + 1, 1,
              child == element->first_child ? kind : kind_of(child->link), yields_to);
        if (!element_is_optional(child)) break;
        yields_to |= greedy_ways_to(builder, child);
    }
}

/* Adds the ways into `element` and those after it, up to the first that is not optional. True if there is
 * none. */
static bool enter_following(struct builder *builder, const struct element *element, const struct place *place,
                            unsigned depth, uint64_t *yields_to) {
    for (; element; element = element->next) {
        if (element_is_negation(element)) {
            add_guard(builder, element);
            continue;
        }
        enter(builder, element, *place, depth, 1, kind_of(element->link), *yields_to);
        if (!element_is_optional(element)) return false;
        *yields_to |= greedy_ways_to(builder, element);
    }
    return true;
}

/* The `then not`s after a loop, or after a group that it ends, guard it even before its minimum. */
static void add_early_guards(struct builder *builder, const struct element *loop) {
    while (!loop->next && loop->parent) loop = loop->parent;
    for (const struct element *later = loop->next; later && element_is_negation(later); later = later->next) {
        if (later->link == LINK_THEN_NOT) add_guard(builder, later);
    }
}

static void reach_end(struct builder *builder, uint64_t yields_to) {
    const struct element *pattern = builder->rule->ir->pattern, *last = element_last_child(pattern);
    builder->completes = !element_is_negation(last);
    if (!builder->completes)
        add_way(builder, (struct way){yields_to, last->gap, 0, (uint16_t)last->step,
                                      pattern_absence(pattern) ? WAY_SILENCE : WAY_ONE_MORE, false, false});
}

/* Adds the ways of a match whose last event finished a round of the element. */
static void leave(struct builder *builder, const struct element *element, const struct place *place,
                  unsigned depth, uint64_t yields_to) {
    uint32_t rounds = place->rounds[depth];
    if (rounds < element->rounds_max) {
        enter(builder, element, *place, depth, rounds + 1, kind_of(element->round_link), yields_to);
        if (element->kind == ELEMENT_STEP) builder->ways[0].repeats = true;
        if (element->is_greedy) yields_to |= 1;
    }
    if (rounds < element->rounds_min) {
        add_early_guards(builder, element);
    } else if (enter_following(builder, element->next, place, depth, &yields_to)) {
        if (depth) {
            leave(builder, element->parent, place, depth - 1, yields_to);
        } else {
            reach_end(builder, yields_to);
        }
    }
}

static void expand(struct builder *builder, const struct place *place) {
    builder->way_count = builder->guard_count = 0;
    builder->completes = false;
    if (!place->element) {
        enter_following(builder, builder->rule->ir->pattern->first_child, place, 0, &(uint64_t){0});
        return;
    }
    if (place->element->kind == ELEMENT_ALL_OF) add_unused_steps(builder, *place, WAY_THEN, 0);
    if (builder->way_count) return;
    unsigned depth = 0;
    for (const struct element *group = place->element->parent; group->parent; group = group->parent) depth++;
    leave(builder, place->element, place, depth, 0);
}

/* In `... loop+ then last`, a match that stayed in the loop completes at the same event as one that would
 * leave it earlier, goes first, and under most skip modes discards it. So the shorter one need not be kept,
 * provided that nothing can tell the two apart: no condition reads the match, and there is no gap, guard or
 * timeout. */
static bool longer_always_wins(const struct builder *builder) {
    const struct rule *rule = builder->rule;
    if (builder->way_count != 2 || !builder->ways[0].repeats || builder->guard_count) return false;
    const struct way *out = &builder->ways[1];
    const struct element *last = rule->ir->steps[out->step];
    enum skip_mode skip = rule->ir->skip;
    return (skip == SKIP_OVERLAPPING || skip == SKIP_PAST_LAST || skip == SKIP_TO_NEXT) &&
           !rule->ir->timeout_alert && !rule->unless.rest && builder->ways[0].kind != WAY_THEN_ANY &&
           out->kind == WAY_THEN && out->gap == TIME_MAX && !rule->steps[out->step].where.rest &&
           last->rounds_min == 1 && last->rounds_max == 1 && !last->next && !last->parent->parent &&
           rule->ir->steps[builder->ways[0].step]->next == last;
}

/* The loop is one in which the longer match always wins. */
static bool has_lazy_loop(const struct rule *rule, const struct way *loop) {
    const struct step *step = &rule->steps[loop->step];
    const struct element *element = rule->ir->steps[loop->step];
    return rule->ir->step_count == 2 && rule->ir->skip != SKIP_TO_NEXT && !rule->register_count &&
           element->rounds_min && element->rounds_max == ROUNDS_UNLIMITED && loop->kind == WAY_THEN &&
           loop->gap == TIME_MAX && !step->where.rest && !step->until.gate;
}

/* With `always`, nothing for a step that has a look-up. */
static uint64_t gate_of(const struct rule *rule, uint32_t step, bool always) {
    return always && rule->steps[step].lookup.part_count ? 0 : rule->steps[step].where.gate;
}

static uint64_t wants_of(const struct rule *rule, const struct state *state, uint64_t open, bool is_start,
                         bool always) {
    uint64_t wants = is_start ? 0 : rule->unless.gate;
    for (uint32_t i = 0; i < state->guard_count; i++) {
        const struct step *guard = &rule->steps[state->guards[i]];
        wants |= guard->only_next ? GATE_OPEN : gate_of(rule, state->guards[i], always);
    }
    for (; open; open &= open - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(open)];
        const struct step *step = &rule->steps[way->step];
        wants |= gate_of(rule, way->step, always);
        if (is_start) continue;
        wants |= step->until.gate | (way->kind == WAY_NEXT || way->kind == WAY_ONE_MORE ? GATE_OPEN : 0);
        for (size_t i = 0; i < step->group_until_count; i++) wants |= step->group_untils[i].gate;
    }
    return wants;
}

uint64_t state_wants(const struct rule *rule, const struct state *state, uint64_t open) {
    return open == state_all_ways(state) ? state->wants : wants_of(rule, state, open, false, false);
}

static struct state finish_state(struct builder *builder, struct automaton *automaton, bool is_start) {
    struct arena *arena = builder->rule->arena;
    if (longer_always_wins(builder)) {
        builder->ways[0].supersedes = true;
        automaton->has_lazy_loop = has_lazy_loop(builder->rule, builder->ways);
    }
    for (uint32_t i = 0; i < builder->way_count && !is_start; i++) {
        *(builder->ways[i].gap == TIME_MAX ? &automaton->waits_without_gap : &automaton->has_gaps) = true;
        for (uint32_t j = 0; j < i; j++)
            automaton->ambiguous |= builder->ways[i].step == builder->ways[j].step;
    }
    struct state state = {arena_copy(arena, builder->ways, builder->way_count * sizeof(struct way)),
                          arena_copy(arena, builder->guards, builder->guard_count * sizeof(uint16_t)),
                          builder->way_count, builder->guard_count, .completes = builder->completes};
    uint64_t open = state.way_count ? state_all_ways(&state) : 0;
    state.wants = wants_of(builder->rule, &state, open, is_start, false);
    state.wants_always = wants_of(builder->rule, &state, open, is_start, true);
    automaton->wants |= state.wants;
    automaton->bytes += sizeof(struct state) + builder->way_count * sizeof(struct way) +
                        builder->guard_count * sizeof(uint16_t);
    return state;
}

bool automaton_build(struct automaton *automaton, const struct rule *rule, struct error *err) {
    struct builder builder = {.rule = rule, .scratch = arena_new()};
    struct state *states = NULL;
    size_t count = 0;
    bool ok = true;
    for (state_of(&builder, &(struct place){0}); ok && count < builder.place_count; count++) {
        expand(&builder, &builder.places[count]->place);
        states = arena_extend(builder.scratch, states, count, sizeof *states);
        states[count] = finish_state(&builder, automaton, count == 0);
        if (builder.too_many_ways)
            ok = error_set(err, "this pattern can go on in more than %d ways from one step", WAYS_MAX);
        if (builder.place_count > STATES_MAX)
            ok = error_set(err, "this pattern's counts multiply to more than %d states", STATES_MAX);
    }
    automaton->states = arena_copy(rule->arena, states, count * sizeof *states);
    automaton->state_count = count;
    table_fini(&builder.known);
    arena_free(builder.scratch);
    return ok;
}
