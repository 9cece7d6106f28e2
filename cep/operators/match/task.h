/* What the parts of a match task may read: the rules in force, how far it has come, and the objects that run
 * them. Only the operator and its updates change it. The task's operator starts with it, so job_visit() gives
 * one of these. */
#ifndef WEIR_CEP_OPERATORS_MATCH_TASK_H
#define WEIR_CEP_OPERATORS_MATCH_TASK_H

#include "cep/alert/alert.h"
#include "cep/operators/route/dispatch.h"
#include "cep/tables/remote_lookup.h"
#include "connectors/format/decoder.h"
#include "patterns/data/values.h"

struct match_task {
    const struct shared *shared;
    struct stage *stage;
    event_time watermark; /* That of all streams together. */
    event_time done,
        furthest; /* Every group has handled all before the first, and some group all before the second. */
    struct rule_groups *groups;
    struct updates *updates;
    const struct active_rules
        *active_rules; /* Of each group, those that it has come to. Their levels are the matcher's. */
    struct values *values;
    struct matcher *matcher;
    struct backend *backend;
    struct evaluator *evaluator; /* The matcher's. */
    struct alert_writer *writer;
    struct remote_lookup *remote;  /* NULL unless some table is partitioned over several hosts. */
    struct decoder *decoder;       /* For events that come as JSON: saved ones, and alerts that rules read. */
    struct dispatcher *dispatcher; /* For the same. */
};

/* The first time that no rule has matched yet. */
static inline event_time task_present(const struct match_task *task) {
    return time_max(task->furthest, TIME_MIN + 1);
}

static inline bool task_owns(const struct match_task *task, uint64_t key_hash) {
    return key_owner(key_hash, stage_parallelism(task->stage)) == stage_index(task->stage);
}

#endif
