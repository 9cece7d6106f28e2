/* Builds the stream graph of a spec, and runs it:
 *
 *       ┌────────────── reports ──────────────┐   ┌─ rounds ─┐
 *       ▼                                     │   ▼          │
 *     coordinator ═▶ source ▸ route ═ keyed ═▶ match ─────────┴─▶ log ═▶ sinks, or in a replay sort ▸ print
 *
 * A replay knows all its updates beforehand, and has no coordinator task. */
#ifndef WEIR_CEP_JOB_PIPELINE_H
#define WEIR_CEP_JOB_PIPELINE_H

#include "cep/control/coordinator.h"
#include "cep/operators/shared/shared.h"
#include "connectors/sink/alert_log.h"
#include "streams/runtime/job.h"

/* A sink that has an outbox. */
struct sink_node {
    const char *name;
    uint32_t node;
    struct alert_log *log;
};

/* It must not move. */
struct pipeline {
    struct store store;
    struct opening opening;
    struct coordinator *coordinator;
    struct totals totals;
    struct shared shared;
    struct source_settings source_settings;
    struct fileset *files;
    FILE *dead_letters;
    struct graph graph;
    struct binding *bindings;
    uint32_t match_node;
    struct alert_log *alert_log, *dead_letter_log, *reply_log;
    uint32_t alert_log_node; /* Zero if the job has no use for that log. */
    struct sink_node *sink_nodes;
    size_t sink_node_count;
    struct job *job;
};

/* Borrows the spec. */
void pipeline_init(struct pipeline *pipeline, const struct job_spec *spec);
/* For the service, before the rules: locks the spec's state folder, if it has one, and restores the latest
 * checkpoint. */
bool pipeline_open_state(struct pipeline *pipeline, struct job_spec *spec, struct error *err);
bool pipeline_load_rules(struct pipeline *pipeline, struct diagnostics *diagnostics);
void pipeline_fini(struct pipeline *pipeline);
/* graph.c: starting does this. Alone, it opens and contacts nothing. */
void pipeline_build_graph(struct pipeline *pipeline);
/* The caller ends the job with job_finish(). `cancel_fd` is as for coordinator_prepare(). */
bool pipeline_start(struct pipeline *pipeline, int cancel_fd, struct error *err);
/* The middle of that, for a cluster: after the coordinator is prepared, and before the job is launched. */
bool pipeline_lay_out(struct pipeline *pipeline, struct error *err);

/* summary.c, after the job's end. */
/* Whether any record, update, match or alert was rejected, dropped, parked or left undecided. */
bool pipeline_lost_something(const struct pipeline *pipeline);
/* What was read, raised and lost, as a line in the spec's arena. */
const char *pipeline_counts(const struct pipeline *pipeline);
/* Writes that to the log, after the fields that no event has had. */
void pipeline_summarize(const struct pipeline *pipeline);

#endif
