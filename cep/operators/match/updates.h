/* The updates that a match task has yet to apply. Each is due when everything up to its time has been
 * handled. They apply in the order of their times and numbers. */
#ifndef WEIR_CEP_OPERATORS_MATCH_UPDATES_H
#define WEIR_CEP_OPERATORS_MATCH_UPDATES_H

#include "cep/operators/match/task.h"

struct updates;

struct updates *updates_new(const struct match_task *task);
void updates_free(struct updates *updates);
/* Tells the coordinator the time that the update has got. */
void updates_schedule(struct updates *updates, struct update *update, event_time time);
/* A stored checkpoint holds the updates up to this number. */
void updates_release(struct updates *updates, uint64_t last);
/* How far the task may go: to its watermark, or less while an update is not yet safe. */
event_time updates_limit(const struct updates *updates);
/* The first time that the next update is in force for, or TIME_MAX. */
event_time updates_next_time(const struct updates *updates);
/* NULL if none is due. */
struct update *updates_take_due(struct updates *updates, event_time *time);
/* Changes the task's values and tables. Returns how many matches were dropped. */
uint64_t update_apply_edits(struct update *update, const struct match_task *task, event_time time);
/* The last edit of each param and switch, by variable, among the updates that wait only for the watermark. To
 * whoever sent them they are in force. */
GHashTable *updates_awaited_edits(const struct updates *updates);

#endif
