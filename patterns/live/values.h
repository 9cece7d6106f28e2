/* The values of params, the members of sets and the switches of rules, as of any recent time. Each is a short
 * list of changes, so a change may be told before its time, and rules at different times can read side by
 * side. Every task has its own, and is told every change. */
#ifndef WEIR_PATTERNS_LIVE_VALUES_H
#define WEIR_PATTERNS_LIVE_VALUES_H

#include "base/time/event_time.h"
#include "patterns/live/catalog.h"

/* It orders the changes of one time. */
struct cause {
    const char
        *rule; /* NULL for an update, which comes after every action, and after the updates told before it. */
    uint64_t alert[2];
    uint32_t clause;
};

struct change {
    const struct variable *variable;
    struct text member; /* Of a set, in its plain spelling. Then the value is whether it is in. */
    struct value value;
    event_time time; /* It holds after this... */
    event_time
        until; /* ...up to and at this. TIME_MAX makes it the lasting value, which returns when others end. */
    struct cause cause;
};

struct values;

struct values *values_new(void);
/* Accepts NULL. */
void values_free(struct values *values);
/* Copies the change. False if it is an action that would take a set past SET_MEMBERS_MAX. */
enum { SET_MEMBERS_MAX = 1000000 };
bool values_change(struct values *values, const struct change *change);
/* An update that takes every member out of a set. All earlier changes must have been told. */
void values_empty_set(struct values *values, const struct variable *set, event_time time);
/* Forgets what no read at or after `horizon` needs. */
void values_tidy(struct values *values, event_time horizon);

/* Every change that it keeps, those of one thing in order. */
void values_visit(const struct values *values, void (*visit)(void *context, const struct change *change),
                  void *context);

/* A param or a switch. Its text lasts until the next tidying. */
struct value values_read(const struct values *values, const struct variable *variable, event_time time);

/* Spares its owner the look-up of a rule's switch, for as long as no switch changes. */
struct switch_memo {
    uint64_t as_of;
    event_time on_after;
    const struct variable *rule; /* Last, since it is read only when the rest is out of date. */
};

static inline struct switch_memo switch_memo_for(const struct variable *rule) {
    return (struct switch_memo){0, TIME_MAX, rule};
}

bool values_is_on(const struct values *values, struct switch_memo *memo, event_time time);
bool values_has(const struct values *values, const struct variable *set, struct text member, event_time time);
/* A JSON array of texts, sorted. */
void values_list(const struct values *values, const struct variable *set, event_time time,
                 struct buffer *out);
/* Whether the rule is off at any point after the events of `time` and before later ones. */
bool values_switched_off(const struct values *values, const struct variable *rule, event_time time);

#endif
