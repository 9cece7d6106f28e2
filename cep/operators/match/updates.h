/* The updates that some group of a match task has yet to apply, in the order of their times and numbers. A
 * group applies one when it has handled everything up to the update's time, so groups are at different places
 * in the list.
 *
 * The first group to get to an update changes the params and tables, which every group reads as of its own
 * time. Each group then changes its own rules. Where a rule moves from one group to another, the two wait for
 * each other. */
#ifndef WEIR_CEP_OPERATORS_MATCH_UPDATES_H
#define WEIR_CEP_OPERATORS_MATCH_UPDATES_H

#include "cep/operators/match/effects.h"
#include "cep/operators/match/groups.h"

struct updates *updates_new(struct match_task *task, struct effects *effects);
/* Accepts NULL. */
void updates_free(struct updates *updates);
/* Some source task has offered the update with that time, and the others have yet to. */
void updates_expect(struct updates *updates, const struct update *update, event_time time);
/* Tells the coordinator the time that the update has got. */
void updates_schedule(struct updates *updates, struct update *update, event_time time);
/* A stored checkpoint holds the updates up to this number. */
void updates_release(struct updates *updates, uint64_t last);

/* How far the group may go: to its watermark, or less while an update is not yet safe. */
event_time updates_limit(const struct updates *updates, const struct rule_group *group);
/* The first time that the group's next update is in force for, or TIME_MAX. */
event_time updates_next_time(const struct updates *updates, const struct rule_group *group);
/* For all groups but `busy`, which may be NULL. It removes those that have no rule left. False if none was
 * due. */
bool updates_apply_due(struct updates *updates, const struct rule_group *busy);

/* For checkpoints: how many of those that are pending the group has applied. */
uint64_t updates_applied_by(const struct updates *updates, const struct rule_group *group);
/* Before any state is loaded: has each group apply as many as `counts`, which go by the groups' order. */
void updates_restore(struct updates *updates, const uint64_t *counts);

/* The rules of the last update that some group has yet to apply, or NULL. */
const struct active_rules *updates_awaited_rules(const struct updates *updates);
/* The last edit of each param and switch, by variable, among the updates that wait only for the watermark. To
 * whoever sent them they are in force. */
GHashTable *updates_awaited_edits(const struct updates *updates);

#endif
