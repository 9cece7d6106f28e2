/* Publishes what a task's stages have counted. */
#include <stdio.h>

#include "streams/runtime/task.h"

static const struct meter_family families[STAGE_METERS] = {
    [STAGE_IN] = {"weir_operator_records_in_total",
                  "Records that the operator has taken.",
                  METER_COUNTER,
                  {"id", "operator"}},
    [STAGE_OUT] = {"weir_operator_records_out_total",
                   "Records that the operator has emitted.",
                   METER_COUNTER,
                   {"id", "operator"}},
    [STAGE_BLOCKED_TIME] = {"weir_operator_blocked_seconds_total",
                            "Time that its tasks have waited for the next operator.",
                            METER_COUNTER,
                            {"id", "operator"}},
    [STAGE_BLOCKED] = {"weir_operator_blocked_tasks",
                       "Its tasks that wait for the next operator now.",
                       METER_SUM,
                       {"id", "operator"}},
};

void meters_open_stage(struct stage *stage, const char *name) {
    char id[12];
    snprintf(id, sizeof id, "%u", stage->node);
    for (size_t i = 0; i < STAGE_METERS; i++)
        stage->meters[i] = meters_use(stage_meters(stage), &families[i], (const char *[]){id, name});
}

void meters_publish(struct task *task) {
    uint64_t taken = task->records_taken;
    task->records_taken = 0;
    for (struct stage *stage = task->head; stage; stage = stage->next) {
        if (stage->meters[STAGE_IN]) {
            meter_add(stage->meters[STAGE_IN], (int64_t)taken);
            meter_add(stage->meters[STAGE_OUT], (int64_t)stage->emitted);
        }
        taken = stage->emitted;
        stage->emitted = 0;
    }
}
