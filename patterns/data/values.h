/* The values of params, the members of sets and the switches of rules, as of any recent time. Each is a short
 * list of changes, so a change may be told before its time, and rules at different times can read side by
 * side. Every task has its own, and is told every change. */
#ifndef WEIR_PATTERNS_DATA_VALUES_H
#define WEIR_PATTERNS_DATA_VALUES_H

#include "base/time/event_time.h"
#include "patterns/data/catalog.h"
#include "patterns/data/text_set.h"

/* Orders the changes of one time. An update comes after every action, and after earlier updates. */
struct cause {
    const char *rule; /* NULL for an update. */
    uint64_t alert[2];
    uint32_t clause;
};

struct change {
    const struct variable *variable;
    /* Of a set, in its plain spelling. Then the value is whether it is in: a bool, or the integer 1 for a
     * member that was given as a number or a truth value, and so is found in any spelling. */
    struct text member;
    struct value value;
    /* It holds after `time`, up to and at `until`. TIME_MAX makes it the value that others return to. */
    event_time time, until;
    struct cause cause;
};

struct values;

/* Makes the change add a value to its set, or take it out. The member's text lies in `spelling`. */
void change_name_member(struct change *change, struct value member, bool is_in, struct buffer *spelling);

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
/* Whether the value equals a member, or it and a member are both null. */
bool values_has(const struct values *values, const struct variable *set, struct value value, event_time time);
/* Every text that has recently been in the set, or NULL if none ever was. The caller may add indexes. */
struct text_set *values_members(const struct values *values, const struct variable *set);
/* Picks those of them that are in the set at that time, which it borrows. */
struct member_filter values_filter_at(const event_time *time);
/* A JSON array of texts, sorted, and last any null. */
void values_list(const struct values *values, const struct variable *set, event_time time,
                 struct buffer *out);
/* Whether the rule is off at any point after the events of `time` and before later ones. */
bool values_switched_off(const struct values *values, const struct variable *rule, event_time time);

#endif
