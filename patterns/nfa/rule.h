/* A compiled rule: its intermediate form, with the gates, registers and automaton that are made from that. It
 * is immutable, so tasks share it. */
#ifndef WEIR_PATTERNS_NFA_RULE_H
#define WEIR_PATTERNS_NFA_RULE_H

#include "patterns/data/catalog.h"
#include "patterns/ir/rule_ir.h"
#include "patterns/nfa/automaton.h"
#include "patterns/nfa/lookup.h"

/* The part of a condition that looks only at the current event is a gate. The router tests a rule's gates
 * once for each event and hands the matcher a bit for each. The last bit is set for every event. */
enum { GATES_MAX = 63, RUNNING_MAX = 64 };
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
    bool is_recalled; /* Some condition sees more of it than its last event, or whether it has one. */
    bool only_next;   /* As a guard: it is a `next not`. */
    struct step_lookup lookup;
};

struct field_list {
    const struct field **items;
    size_t count;
};

struct rule {
    struct arena *arena;
    uint32_t references; /* Counted by the thread that compiles, which outlasts the tasks. */
    const struct variable *variable;
    const struct variable **reads; /* The params and tables that it reads. */
    size_t read_count;
    const struct expr **lookups; /* Its reads of tables. */
    size_t lookup_count;
    struct field_list named, kept; /* The kept ones are read after routing, so they travel with the event. */
    struct expr *filter_gate, *filter_rest;
    const struct expr **running; /* The window's aggregates that conditions read. */
    size_t running_count;
    const struct variable *expected;
    bool reads_previous; /* Of the key's previous event. */
    bool links_matches;  /* The last event of a match may also start the next. */
    bool walks_trails;   /* A condition of its pattern reads `distinct` or `values` of a step. */
    bool tests_window;   /* Its `when` or `resolve when` reads an aggregate of the window. */
    bool
        has_monitor; /* Its keys have more than partial matches: a window, `when`, `resolve` or `suppress`. */
    const struct rule_ir *ir;
    const struct source *source;
    uint64_t version;
    uint64_t input_version; /* Equal for rules that see the same events under the same keys. */

    struct step *steps;
    struct condition unless;
    struct expr *gates[GATES_MAX];
    size_t gate_count;
    uint32_t register_count;
    uint32_t skip_step;
    struct automaton automaton;
    const struct search_plan *search; /* NULL unless its matches can be searched for. */
    size_t *held_bytes; /* NULL, or the catalog's count, which includes the automaton's bytes. */
};

const struct rule *rule_retain(const struct rule *rule);
void rule_release(const struct rule *rule);

static inline struct text rule_text(const struct rule *rule) {
    return source_slice(rule->source, rule->ir->span);
}

/* Whether it keeps some field with an event that the other does not. */
bool rule_keeps_more(const struct rule *rule, const struct rule *other);

/* Whether the rule reads the input stream of that name. */
bool rule_reads(const struct rule *rule, const char *stream);

#endif
