/* A match task in a checkpoint. At a restart each task reads what all had saved, and takes what its keys
 * need. */
#ifndef WEIR_CEP_OPERATORS_MATCH_STATE_H
#define WEIR_CEP_OPERATORS_MATCH_STATE_H

#include "cep/operators/match/effects.h"

/* Passes the barrier on, unless the job fails. */
void task_save(struct match_task *task, const struct effects *effects, struct checkpoint *checkpoint);
/* Schedules the opening's updates, and loads its checkpoint if it has one. */
bool task_load(struct match_task *task, struct effects *effects, struct error *err);

/* How many events wait in it. One that several groups of rules wait with counts for each. */
uint64_t checkpoint_count_waiting(const struct checkpoint *checkpoint);

#endif
