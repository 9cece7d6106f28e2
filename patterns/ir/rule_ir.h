/* A rule as it was written. It lives in the rule's arena. A span of size 0 means that the part is absent. */
#ifndef WEIR_PATTERNS_IR_RULE_IR_H
#define WEIR_PATTERNS_IR_RULE_IR_H

#include "patterns/ir/catalog.h"
#include "patterns/ir/expr.h"

enum { ROUNDS_UNLIMITED = INT32_MAX, GROUP_DEPTH_MAX = 16, STEPS_MAX = 1000, ALL_OF_MAX = 12 };

enum link { LINK_NEXT, LINK_THEN, LINK_THEN_ANY, LINK_NEXT_NOT, LINK_THEN_NOT };
enum element_kind { ELEMENT_STEP, ELEMENT_GROUP, ELEMENT_ALL_OF };
enum skip_mode { SKIP_OVERLAPPING, SKIP_NONE, SKIP_TO_NEXT, SKIP_PAST_LAST, SKIP_TO_FIRST, SKIP_TO_LAST };

struct element {
    enum element_kind kind;
    enum link link; /* What leads to it; LINK_THEN for the first of a group. */
    const char *name;
    uint32_t step; /* Steps are numbered in the order that they are written. */
    uint32_t rounds_min, rounds_max;
    struct expr *where, *until;
    event_time gap; /* TIME_MAX if it has none. */

    struct element *parent, *first_child, *next;
    struct span span, link_span, quantifier_span, greedy, consecutive, combinations, where_span, until_span,
        gap_span;
};

struct named_expr {
    const char *name;
    struct expr *expr;
};

/* An alert's text is a run of expressions; the literal parts are constants. */
struct template {
    struct expr **parts;
    size_t count;
};

struct stream_name {
    const char *name;
    struct span span;
    bool is_rule;
    const struct variable *rule; /* Set by the compiler, as is an action's variable. */
};

enum action_kind { ACTION_SET, ACTION_ADD, ACTION_REMOVE, ACTION_ENABLE, ACTION_DISABLE };

struct action {
    enum action_kind kind;
    const char *target;
    struct span target_span;
    const struct variable *variable;
    struct expr *value;
    event_time duration, after; /* With no `for`, the duration is TIME_MAX. */
};

/* A `param` or a `table`. */
struct declaration {
    struct variable model;
    const struct variable *variable;
    struct value *values; /* A param's one value, or a set's members. */
    size_t value_count;
    const struct source *source;
    struct span span, name_span;
};

struct rule_ir {
    const char *name;
    struct span span, name_span, within_span, timeout_span, skip_step_span;

    struct stream_name *from;
    size_t from_count;
    struct expr *filter, *unless;
    struct named_expr *keys;
    size_t key_count;
    struct element *pattern; /* A group. */
    struct element **steps;
    size_t step_count;
    event_time within; /* TIME_MAX if it is `forever` or absent. */
    enum skip_mode skip;
    bool has_skip; /* It is written, and not the default. */
    const char *skip_step;

    const char *severity;
    struct template *alert, *timeout_alert;
    struct named_expr *fields;
    size_t field_count;
    event_time window, suppress, when_for, resolve_for, resolve_after; /* Zero where absent. */
    struct expr *when, *resolve_when;                                  /* With `when` there is no pattern. */
    bool resolves;
    const char *expected; /* The table of `expect keys`, or NULL. */
    struct span resolve_span, expected_span;
    struct action *actions;
    size_t action_count;
    bool disabled, quiet;
};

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
