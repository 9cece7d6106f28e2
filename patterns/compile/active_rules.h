/* The rules that are in force at one time, and the order in which they may run. It is immutable once
 * arranged. */
#ifndef WEIR_PATTERNS_COMPILE_ACTIVE_RULES_H
#define WEIR_PATTERNS_COMPILE_ACTIVE_RULES_H

#include "patterns/nfa/rule.h"

/* One version of a rule, from when it is put until its last match is over. Rewording changes only `rule`. */
struct member {
    const struct rule *rule;
    uint32_t slot;   /* Small, and used again by later members. */
    uint32_t serial; /* Never used again. */
    uint32_t level;
    bool retiring;  /* It has been replaced, and only finishes what it started. */
    bool is_read;   /* Its alerts are another member's events. */
    bool is_linked; /* It feeds or changes another member, or is fed or changed by one. */
};

struct active_rules {
    struct member *members;
    size_t count;
    uint32_t level_count;
    bool has_rounds;        /* Some member changes or feeds others. */
    event_time least_delay; /* The least `after` on a cycle, or TIME_MAX. */
};

/* Puts each member on a level above all that it depends on, apart from those on a cycle with it by way of an
 * `after`. If a cycle has no `after`, returns false and sets `on_cycle`, which has room for a flag for each
 * member. */
bool active_rules_arrange(struct active_rules *active_rules, uint32_t variable_count, bool *on_cycle);

/* Whether the member's time depends on that stream. Linked members share one time. */
bool member_waits_for(const struct active_rules *active_rules, const struct member *member,
                      const char *stream);
/* Whether some member's action changes the variable. */
bool active_rules_act_on(const struct active_rules *active_rules, const struct variable *variable);

#endif
