/* The intermediate form of a rule, which is the same for every rule language. A front end builds it, with the
 * language's defaults and shorthands written out. Checks, routing, automata and versions see nothing else.
 *
 * Spans serve only messages, and may all be empty. The compiler adds bindings, here and in the expressions.
 * Neither has a part in what the rule means. */
#ifndef WEIR_PATTERNS_IR_RULE_IR_H
#define WEIR_PATTERNS_IR_RULE_IR_H

#include "patterns/ir/expr.h"

/* A front end must keep to these limits, and to EXPR_DEPTH_MAX. The compiler relies on them. */
enum { ROUNDS_UNLIMITED = INT32_MAX, GROUP_DEPTH_MAX = 16, STEPS_MAX = 1000, ALL_OF_MAX = 12 };

/* Versions are hashes of these numbers, so new ones go at the end. */
enum link { LINK_NEXT, LINK_THEN, LINK_THEN_ANY, LINK_NEXT_NOT, LINK_THEN_NOT };
enum element_kind { ELEMENT_STEP, ELEMENT_GROUP, ELEMENT_ALL_OF };
enum skip_mode { SKIP_OVERLAPPING, SKIP_NONE, SKIP_TO_NEXT, SKIP_PAST_LAST, SKIP_TO_FIRST, SKIP_TO_LAST };

struct element {
    enum element_kind kind;
    enum link link;       /* What leads to it; LINK_THEN for the first of a group. */
    enum link round_link; /* What leads from one round of a loop to the next. It is no negation. */
    const char *name;
    uint32_t step;                   /* Its index in the rule's `steps`. */
    uint32_t rounds_min, rounds_max; /* Both are 1 for a negation. */
    bool is_greedy;
    struct expr *where, *until;
    event_time gap; /* TIME_MAX if it has none. */
    struct element *parent, *first_child, *next;

    struct span span, link_span, round_link_span, quantifier_span, greedy, where_span, until_span, gap_span;
};

struct named_expr {
    const char *name;
    struct expr *expr;
};

struct stream_name {
    const char *name;
    bool is_rule; /* The stream is the alerts of the rule of that name. */
    struct span span;
    const struct variable *rule; /* A binding. */
};

enum action_kind { ACTION_SET, ACTION_ADD, ACTION_REMOVE, ACTION_ENABLE, ACTION_DISABLE };

struct action {
    enum action_kind kind;
    const char *target;
    struct expr *value;
    event_time duration, after; /* A lasting change has the duration TIME_MAX. */
    struct span target_span;
    const struct variable *variable; /* A binding. */
};

/* Declares a param, a set or a table. */
struct declaration {
    struct variable model;
    struct value *values; /* A param's one value, or a set's members. */
    size_t value_count;
    const struct source *source;
    struct span span, name_span;
    const struct variable *variable; /* A binding. */
};

struct rule_ir {
    struct arena *arena; /* Holds the form, and later the compiled rule. */
    const char *name;
    struct stream_name *from; /* With none, the rule reads every input stream. */
    struct named_expr *keys, *fields;
    struct action *actions;
    size_t from_count, key_count, field_count, action_count;
    struct expr *filter;

    struct element *pattern; /* A group. A rule has either this or `when`. */
    struct element **steps;  /* From left to right, each with a name of its own. */
    size_t step_count;
    struct expr *unless;
    event_time within;     /* TIME_MAX if there is no limit... */
    bool may_wait_forever; /* ...which a pattern that can wait must ask for. */
    enum skip_mode skip;
    const struct element *skip_step; /* For SKIP_TO_FIRST and SKIP_TO_LAST. */
    bool links_matches;              /* The last event of a match may also start the next. */

    struct expr *when, *resolve_when;
    event_time window, suppress, when_for, resolve_for, resolve_after; /* Zero where absent. */
    const char *expected; /* The table whose keys are expected to have events, or NULL. */
    const char *severity;
    struct expr *alert, *timeout_alert; /* Each is an EXPR_TEMPLATE, or NULL. */
    bool resolves, disabled, quiet;

    const struct source *source;
    struct span span, name_span, timeout_span, skip_step_span, resolve_span, expected_span;
};

/* An empty rule, in an arena of its own. */
struct rule_ir *rule_ir_new(const struct source *source);
/* Appends an element of one round to `parent`. With no parent, it is the rule's pattern. */
struct element *rule_ir_add_element(struct rule_ir *rule, struct element *parent, enum element_kind kind);

/* The last `then not` among the negations that end the pattern, or NULL. */
const struct element *pattern_absence(const struct element *pattern);

/* Where an expression stands. CLAUSE_PATTERN is `where`, `until` and `unless`, and CLAUSE_OUTPUT is an
 * alert's text and fields. */
enum clause {
    CLAUSE_FILTER,
    CLAUSE_KEY,
    CLAUSE_PATTERN,
    CLAUSE_WHEN,
    CLAUSE_RESOLVE_WHEN,
    CLAUSE_ACTION,
    CLAUSE_OUTPUT
};
typedef void clause_visitor(void *context, struct expr *expr, enum clause clause);
/* Visits each of the rule's outermost expressions, in the order of the clauses above. */
void rule_ir_visit(const struct rule_ir *rule, clause_visitor *visit, void *context);

/* A hash of the clauses that decide what matches, and the same of `from`, `filter` and `key`. */
uint64_t rule_ir_version(const struct rule_ir *ir);
uint64_t rule_ir_input_version(const struct rule_ir *ir);

static inline bool element_is_negation(const struct element *element) {
    return element->link == LINK_NEXT_NOT || element->link == LINK_THEN_NOT;
}

static inline bool element_is_loop(const struct element *element) {
    return element->rounds_max > 1;
}

static inline bool element_is_optional(const struct element *element) {
    return element->rounds_min == 0;
}

static inline const struct element *element_last_child(const struct element *group) {
    const struct element *last = group->first_child;
    while (last->next) last = last->next;
    return last;
}

#endif
