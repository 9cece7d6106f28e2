/* What it takes to find a rule's matches by searching a log of its key's events (patterns/runs/search.h), in
 * the place of building every partial match. That suits a pattern that has a loop, if only one of the matches
 * that share an event is sent, and if its conditions give the same answer when they are tested later. */
#ifndef WEIR_PATTERNS_NFA_SEARCH_PLAN_H
#define WEIR_PATTERNS_NFA_SEARCH_PLAN_H

#include "patterns/nfa/rule.h"

/* A logged event has a bit for each step whose `where` it may fit, and then one for each `until`. */
enum { SEARCH_STEPS_MAX = 28 };

/* A part of a `where` that holds for no partial match unless it does for all logged events of a step, such as
 * `distinct($a.user) >= 5`. With ORDER_EQUAL, one of those events must have the other side's value. */
struct bound {
    const struct expr *aggregate, *other;
    uint32_t orders; /* Those of the aggregate to the other side for which it holds. */
    uint32_t step;   /* Whose `where` it is part of. */
};

/* A part of a `where` that reads nothing after `reads_up_to`, and so can be tested as that step is left. */
struct early_test {
    const struct expr *condition;
    uint32_t reads_up_to;
};

/* Which earlier run makes it needless to try one whose last event the same step has taken. */
enum dominance {
    DOMINANCE_AS_MANY_ROUNDS, /* One that has had at least as many rounds of the step, or enough. */
    DOMINANCE_SAME_ROUNDS,
    DOMINANCE_NONE, /* A later condition reads an earlier step. */
};

struct search_step {
    const struct expr *common; /* What the router leaves of its `where` that reads no run, or NULL. */
    struct early_test *early_tests;
    size_t early_test_count;
    uint64_t followers;     /* The steps that may take or forbid an event after one of its own. */
    uint32_t rounds_needed; /* Zero for a negation. */
    enum dominance dominance;
    uint32_t enough_rounds;
};

struct search_plan {
    /* The rule with the log's bits for gates, and with only the parts of conditions that read the run. */
    struct rule replayed;
    struct search_step *steps;
    struct bound *bounds;
    uint32_t step_count, bound_count;
    uint32_t last_step; /* Negations aside. */
    /* Sets of steps. A run may have to take its key's very next event after one of those that need it. */
    uint64_t starting, negated, reading_runs, endless_loops, needing_next;
    bool has_next, has_sums, ends_in_absence;
    bool has_lasting_starts; /* Only a match or `within` ends all the runs of a start. */
    bool replays_last_step;  /* Its condition can be tested again later, like those of the others. */
};

/* What keeps the rule's matches from being searched for, to follow "because", or NULL. */
const char *search_obstacle(const struct rule *rule);
/* Needs the rule's automaton, and allocates from its arena. NULL if a search is impossible or of no use. */
const struct search_plan *search_plan_of(const struct rule *rule);

#endif
