/* A task's rules, in groups that wait for the same streams. Each group has its own events, its own time and
 * its own place among the updates, so a slow stream holds back only the rules that read it.
 *
 * All the rules that feed or change one another are one group, the linked one. In a replay, which has nothing
 * to wait for, it has every rule. */
#ifndef WEIR_CEP_OPERATORS_MATCH_GROUPS_H
#define WEIR_CEP_OPERATORS_MATCH_GROUPS_H

#include "cep/operators/match/task.h"
#include "connectors/source/progress.h"

struct rule_group {
    bool is_linked;
    bool *waits_for; /* By stream. In the linked group it changes with the rules. */
    bool *takes;     /* By stream: those whose events it keeps, for its present rules and for later ones. */
    uint32_t number; /* Small, and used again by later groups. */
    struct input *input;

    event_time done;                  /* Everything before it has been handled. */
    event_time rules_since;           /* Its present rules have no use for an earlier event. */
    bool has_begun;                   /* The keys that its first rules expect have been started. */
    uint64_t applied;                 /* How many of the task's updates. */
    const struct active_rules *rules; /* All the job's, as of those updates. NULL before the first. */
    bool has_rules;                   /* Some of them are its own. */
    /* The numbers of the update that it has that list from, and of the last whose list has a rule for it. */
    uint64_t last_list, last_needed;
};

/* The matcher's level for one of the group's. Only the linked group has more than one. */
static inline uint32_t group_level(const struct rule_group *group, uint32_t level) {
    return group->is_linked ? 2 * level : 2 * group->number + 1;
}

static inline bool group_has_level(const struct rule_group *group, uint32_t level) {
    return group->is_linked ? level % 2 == 0 : level == group_level(group, 0);
}

static inline bool group_has_rounds(const struct rule_group *group) {
    return group->is_linked && group->rules->has_rounds;
}

static inline uint32_t group_level_count(const struct rule_group *group) {
    return group->is_linked ? group->rules->level_count : 1;
}

struct rule_groups *groups_new(const struct match_task *task);
void groups_free(struct rule_groups *groups);
/* NULL past the last. */
struct rule_group *groups_at(const struct rule_groups *groups, size_t index);
/* NULL if there is none. */
struct rule_group *groups_linked(const struct rule_groups *groups);
/* That of a member of the list, or with NULL that which follows time for a list with no members. NULL if
 * there is no such group. */
struct rule_group *groups_find(const struct rule_groups *groups, const struct active_rules *list,
                               const struct member *member);

/* For an update with a list of rules, before any event that was routed for it. A group that is new starts
 * where the furthest one is among the updates. */
void groups_prepare(struct rule_groups *groups, const struct update *update);
/* Gives the group its rules from the list. */
void groups_use(struct rule_groups *groups, struct rule_group *group, const struct active_rules *list);
/* The members of all groups, each from the list that its group has come to. It lasts until the next call. */
const struct active_rules *groups_join_rules(struct rule_groups *groups);
void groups_remove(struct rule_groups *groups, struct rule_group *group);

/* Gives a routed event to each group that takes its stream. */
void groups_add_event(struct rule_groups *groups, const struct record *record);
/* Applies what an action has done. */
void groups_add_change(struct rule_groups *groups, const struct change *change);
void groups_note_watermark(struct rule_groups *groups, uint32_t sender, const struct stream_time *watermark);
void groups_note_first_event(struct rule_groups *groups, const struct stream_time *first);
event_time groups_watermark(const struct rule_groups *groups, const struct rule_group *group);
/* The earliest that its streams have had, or TIME_MAX. */
event_time groups_first_event(const struct rule_groups *groups, const struct rule_group *group);

#endif
