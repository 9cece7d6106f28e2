/* Runs a node's tasks of one layout at a time, and serves the API, which outlasts them. It belongs to the
 * node's main thread, unless a function says otherwise. */
#ifndef WEIR_CEP_CLUSTER_EXECUTOR_H
#define WEIR_CEP_CLUSTER_EXECUTOR_H

#include "cep/cluster/leader.h"
#include "streams/runtime/job.h"

struct message {
    struct envelope envelope;
    nng_msg *payload;
};

void message_free(void *message);

struct executor;

/* Borrows the settings. */
struct executor *executor_open(const struct node_settings *node, struct error *err);
/* After executor_cancel(), and once the endpoint is closed. */
void executor_close(struct executor *executor);

/* These two are for the endpoint's thread. It takes the message over, unless that is for the main thread. */
bool executor_receive(struct executor *executor, struct message *message);
void executor_tick(struct executor *executor);

/* A failure of either shows in the view. The first is for the leader, and sends what the second is given. */
void executor_deploy(struct executor *executor, struct endpoint *endpoint, struct layout layout,
                     struct leader *leader);
void executor_join(struct executor *executor, struct endpoint *endpoint, struct layout layout,
                   struct text payload);

/* These carry out the leadership's effects of the same names. Cancelling does nothing if it has no tasks. */
void executor_send(struct executor *executor, uint32_t kind);
void executor_launch(struct executor *executor);
void executor_cancel(struct executor *executor);

/* Takes a message that the leadership has accepted. */
void executor_handle(struct executor *executor, const struct envelope *envelope, struct text payload);
/* Sends the leader what is due, and fills the tasks' part of the view. True if it should come again very
 * soon. */
bool executor_step(struct executor *executor, struct node_view *view);
/* NULL if it has no tasks. */
struct job *executor_job(const struct executor *executor);
/* While it has tasks. */
const char *executor_leader_address(const struct executor *executor);
/* Has the rule files read. False unless it runs the leader's tasks. */
bool executor_reload(struct executor *executor);

#endif
