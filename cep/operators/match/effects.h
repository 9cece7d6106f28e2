/* What a match brings about: an alert, a derived event for the rules that read it, and actions. */
#ifndef WEIR_CEP_OPERATORS_MATCH_EFFECTS_H
#define WEIR_CEP_OPERATORS_MATCH_EFFECTS_H

#include "cep/operators/match/input.h"
#include "cep/operators/match/meters.h"

/* From each match task to all of them, and what such an event changes. */
extern const struct broadcast_type action_type;
struct change action_change(const void *event, const struct match_task *task);

/* Given the task: the event with every field that is kept now. It lasts until the task's dispatcher is used
 * again. */
const struct event *complete_event(void *context, const struct event *event);

struct effects *effects_new(const struct match_task *task, struct task_meters *meters, struct error *err);
/* Accepts NULL. */
void effects_free(struct effects *effects);
void effects_carry_out(struct effects *effects, const struct match *reported);
event_time effects_latest_alert(const struct effects *effects);

/* An alert that arises out of turn is unread until the next round, when rules read it. */
void effects_add_unread(struct effects *effects, uint32_t stream, struct text json);
/* Before a round. Returns the time that it gave them, or TIME_MAX if there were none. */
event_time effects_send_unread(struct effects *effects);
void effects_drop_unread(struct effects *effects);
void effects_save_unread(const struct effects *effects, struct checkpoint *checkpoint);

#endif
