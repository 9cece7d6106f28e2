/* Lays a graph out as tasks, and runs those that fall to this process. */
#ifndef WEIR_STREAMS_RUNTIME_JOB_H
#define WEIR_STREAMS_RUNTIME_JOB_H

#include "streams/api/operator.h"
#include "streams/graph/graph.h"
#include "streams/transport/transport.h"

/* The code of one node. */
struct binding {
    const struct operator_type *type;
    const void *settings;
};

struct job_options {
    const struct clock *clock;
    struct meters *meters;
    struct transport *transport; /* NULL for a job in one process. Every host lays out the same graph. */
    struct fast_paths *fast_paths;
    size_t stream_count; /* For the sources' progress. */
};

struct job;

/* `bindings` go by node. The graph and the settings must outlive the job. Launching is a step of its own,
 * since no host may start before all have laid the job out. */
struct job *job_lay_out(const struct graph *graph, const struct binding *bindings,
                        const struct job_options *options, struct error *err);
void job_launch(struct job *job);
/* On a host but the first: takes over its share of a checkpoint. NULL until the barrier has passed its tasks.
 */
struct checkpoint *job_take_share(struct job *job);
/* Asks the sources to end. Any thread may call it. */
void job_stop(struct job *job);
/* Has a task call `visit` with its operator of that node, between two batches, and waits for that. False if
 * the task did not get to it within `patience`. Any thread but a task's may call it. */
bool job_visit(struct job *job, uint32_t node, uint32_t index, void (*visit)(void *context, void *self),
               void *context, event_time patience);
/* Becomes readable when every task has finished. */
int job_finished_fd(const struct job *job);
/* Becomes readable when it has failed, and then the second gives the cause. */
int job_failure_fd(const struct job *job);
const struct error *job_failure(const struct job *job);
/* Waits for the tasks, and frees the job. False if it failed. */
bool job_finish(struct job *job, struct error *err);

#endif
