/* The events that a group of rules holds until their time comes, and then feeds to its matcher in order. At
 * one time come deadlines, input events, derived events, and then the switching off of rules. */
#ifndef WEIR_CEP_OPERATORS_MATCH_INPUT_H
#define WEIR_CEP_OPERATORS_MATCH_INPUT_H

#include "cep/operators/match/groups.h"

struct input;

struct input *input_new(const struct match_task *task, const struct rule_group *group);
void input_free(struct input *input);
/* Copies a routed event. If the disk fails, so does the job, as with input_visit(). */
void input_add(struct input *input, const struct record *record);
/* The same for one that was derived from an alert. The rule's name and the alert's id come before it, so that
 * it sorts by them, after its own time, which is its second rank. */
void input_add_derived(struct input *input, const struct record *record);
/* Notes the times at which the change may switch a rule off. */
void input_add_switch_checks(struct input *input, const struct change *change);
/* Visits the events that input_add() has got, in no order. */
void input_visit(struct input *input, void (*visit)(void *context, const struct record *record),
                 void *context);

/* Takes some events before `limit` out of the sorter, so that each level can read them. Returns a time before
 * which it has them all. */
event_time input_pull(struct input *input, event_time limit);
/* The time of the first that has been pulled, or TIME_MAX. */
event_time input_earliest(const struct input *input);
/* Takes the rules of one of the group's levels through all that is before `bound`. */
void input_run_level(struct input *input, uint32_t own_level, event_time bound);
/* When every level has been run. */
void input_forget(struct input *input, event_time bound);

#endif
