/* A pattern as a nondeterministic automaton. A state is a place in the pattern together with the rounds that
 * each loop around it has had, counted only as far as they matter. It lists the ways and the guards that a
 * partial match gets there, so the matcher never walks the pattern. State 0 is that of the empty match. */
#ifndef WEIR_PATTERNS_NFA_AUTOMATON_H
#define WEIR_PATTERNS_NFA_AUTOMATON_H

#include "base/report/error.h"
#include "base/time/event_time.h"
#include "patterns/ir/expr.h"

enum { WAYS_MAX = 64, STATES_MAX = 200000 };

enum way_kind {
    WAY_NEXT,
    WAY_THEN,
    WAY_THEN_ANY,
    /* The extra ways of a pattern that ends in negations. They take nothing, and complete the match... */
    WAY_SILENCE,  /* ...when they expire. */
    WAY_ONE_MORE, /* ...at the next event. */
};

struct way {
    uint64_t yields_to; /* Earlier ways, of greedy steps: if one has taken the event, this one closes. */
    event_time gap;
    uint32_t target;
    uint16_t step;
    uint8_t kind;
    bool repeats;    /* It is another round of the step that took the last event. */
    bool supersedes; /* The longer match that it makes leaves the shorter one nothing to win. */
};

struct state {
    const struct way *ways;
    const uint16_t *guards; /* Steps. */
    uint32_t way_count, guard_count;
    uint64_t wants;        /* An event that passes none of these gates changes nothing here. */
    uint64_t wants_always; /* Those that matter whatever the steps' look-ups give. */
    bool completes;        /* Reaching it is a match. */
};

struct automaton {
    const struct state *states;
    size_t state_count;
    size_t bytes;       /* Of the states, with their ways and guards. */
    uint64_t wants;     /* Of all states. */
    bool has_lazy_loop; /* It is a loop and a last step, and the match that starts first discards all others.
                         */
    bool has_gaps;
    bool waits_without_gap;
    bool ambiguous; /* Different ways can make equal lists, as in (a+)+. */
};

static inline uint64_t state_all_ways(const struct state *state) {
    return UINT64_MAX >> (WAYS_MAX - state->way_count);
}

struct rule;

/* The `wants` of a state of which only some ways are open. */
uint64_t state_wants(const struct rule *rule, const struct state *state, uint64_t open);

/* Needs the rule's checked form and its steps, and allocates from its arena. Fails past the limits. */
bool automaton_build(struct automaton *automaton, const struct rule *rule, struct error *err);

#endif
