/* Adds what a match task has counted for each rule to the job's meters. A rule's versions count as one. */
#ifndef WEIR_CEP_OPERATORS_MATCH_METERS_H
#define WEIR_CEP_OPERATORS_MATCH_METERS_H

#include "cep/operators/match/task.h"

enum rule_meter {
    RULE_EVENTS,
    RULE_COST,
    RULE_ALERTS,
    RULE_SHED,
    RULE_UNPLACED,
    RULE_KEYS,
    RULE_PARTIALS,
    RULE_INCIDENTS,
    RULE_ENABLED,
    RULE_MATCHED_UNTIL,
    RULE_METERS
};

extern const struct meter_family rule_meter_families[RULE_METERS];

/* NULL unless there is an API. The other functions accept that. */
struct task_meters *task_meters_new(const struct match_task *task);
void task_meters_free(struct task_meters *meters);
void task_meters_add(struct task_meters *meters, const struct rule *rule, enum rule_meter kind,
                     uint64_t count);
/* The task calls this whenever it has done anything, so one that is idle is woken once more at most. */
void task_meters_update(struct task_meters *meters, struct pause *pause);
/* The next of those calls brings them up to date, however recent the last was. */
void task_meters_hurry(struct task_meters *meters);

#endif
