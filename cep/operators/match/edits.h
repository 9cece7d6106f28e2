/* What an update does to the params, sets, tables and switches of a match task. */
#ifndef WEIR_CEP_OPERATORS_MATCH_EDITS_H
#define WEIR_CEP_OPERATORS_MATCH_EDITS_H

#include "cep/operators/match/groups.h"

/* For a group that is applying the update. `before` is the list that was in force, or NULL. Returns how many
 * matches were dropped. */
uint64_t edits_apply(const struct match_task *task, const struct rule_group *group,
                     const struct active_rules *before, struct update *update, event_time time,
                     bool is_first);

#endif
