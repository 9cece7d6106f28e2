/* Starts the keys that rules expect, each with a stand-in event that has nothing but the key. */
#ifndef WEIR_CEP_OPERATORS_MATCH_EXPECT_H
#define WEIR_CEP_OPERATORS_MATCH_EXPECT_H

#include "cep/operators/match/groups.h"

/* For the group's members whose serials are above `started`, and for the rows that the update, which may be
 * NULL, adds to tables. */
void expect_keys(const struct match_task *task, const struct rule_group *group, uint32_t started,
                 const struct update *update, event_time time);

#endif
