/* A compiled rule. It is immutable, so tasks share it. */
#ifndef WEIR_PATTERNS_RULE_H
#define WEIR_PATTERNS_RULE_H

#include "patterns/nfa/automaton.h"
#include "patterns/syntax/tree.h"

/* The part of a condition that looks only at the current event is a gate. The router tests a rule's gates
 * once for each event and hands the matcher a bit for each. The last bit is set for every event. */
enum { GATES_MAX = 63 };
#define GATE_OPEN (UINT64_C(1) << GATES_MAX)

struct condition {
    uint64_t gate;           /* One bit. Zero in a condition that is absent and never holds. */
    const struct expr *rest; /* What the matcher must still test, or NULL. */
};

struct step {
    const char *name;
    struct condition where, until;
    const struct condition *group_untils; /* Those of the groups that hold it. */
    size_t group_until_count;
    const struct expr **aggregates; /* Those over this step that have registers. */
    size_t aggregate_count;
    bool only_next; /* As a guard: it is a `next not`. */
};

struct rule {
    struct arena *arena;
    const struct rule_syntax *syntax;
    const struct source *source;
    uint64_t version, name_hash;

    struct step *steps;
    struct condition unless;
    struct expr *gates[GATES_MAX];
    size_t gate_count;
    uint32_t register_count;
    uint32_t skip_step;
    struct automaton automaton;
};

/* Whether the rule reads the stream of that name. */
bool rule_reads(const struct rule *rule, const char *stream);

#endif
