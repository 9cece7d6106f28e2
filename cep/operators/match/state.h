/* A match task in a checkpoint. At a restart each task reads what all had saved, and takes what its keys
 * need. */
#ifndef WEIR_CEP_OPERATORS_MATCH_STATE_H
#define WEIR_CEP_OPERATORS_MATCH_STATE_H

#include "cep/operators/match/effects.h"

/* Passes the barrier on, unless the job fails. */
void task_save(struct match_task *task, struct input *input, const struct effects *effects,
               struct checkpoint *checkpoint);
/* From the opening's checkpoint, if it has one. */
bool task_load(struct match_task *task, struct input *input, struct effects *effects, struct error *err);

#endif
