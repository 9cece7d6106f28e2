/* Lays a graph out as tasks in this process, and runs them. */
#ifndef WEIR_STREAMS_JOB_H
#define WEIR_STREAMS_JOB_H

#include "streams/graph/graph.h"
#include "streams/operator.h"

/* The code of one node. */
struct binding {
    const struct operator_type *type;
    const void *settings;
};

struct job;

/* `bindings` go by node. The graph and the settings must outlive the job. */
struct job *job_start(const struct graph *graph, const struct binding *bindings, const struct clock *clock,
                      struct error *err);
/* Asks the sources to end. Any thread may call it. */
void job_stop(struct job *job);
/* Becomes readable when every task has finished. */
int job_finished_fd(const struct job *job);
/* Waits for the tasks, and frees the job. False if it failed. */
bool job_finish(struct job *job, struct error *err);

#endif
