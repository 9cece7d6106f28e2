/* One process of a cluster, for the files of this folder and for `weir run`.
 *
 * Kafka makes one node the leader, for a *term*. The leader lays the job out on the nodes that answer it, and
 * each such layout is an *attempt*: a whole pipeline, started from the last checkpoint. Whatever happens, be
 * it a failure, a node that joins or a new plan, ends the attempt and leads to another. */
#ifndef WEIR_CEP_CLUSTER_NODE_H
#define WEIR_CEP_CLUSTER_NODE_H

#include "cep/api/api.h"
#include "cep/cluster/reports.h"
#include "cep/protocol/messages.h"
#include "cep/tables/shards.h"
#include "connectors/kafka/group.h"

struct message {
    struct envelope envelope;
    nng_msg *payload;
};

struct attempt {
    struct setup setup;
    struct pipeline pipeline;
    struct layout layout;
    struct shards shards;
    struct followers followers;
    struct reports *reports;
    GThreadPool *askers; /* They answer other nodes' APIs. */
    GQueue deferred;     /* Questions for rows. The endpoint's thread has them. */
    bool is_launched;
    bool has_stopped; /* On a worker: its tasks have ended cleanly. */
};

/* A worker's side. */
struct following {
    struct epoch epoch; /* The latest that a leader has spoken of. */
    char *leader;
    struct peer_link *link;
    event_time linked_at, report_at;
    struct checkpoint *shards; /* Its tables' parts, while the barrier has yet to pass its tasks. */
    struct log_limit limit;
};

/* It belongs to the main thread. The endpoint's fills the inbox, and uses the attempt with the lock held. */
struct cluster_node {
    const struct setup *setup; /* From its own config. */
    const char *path;
    struct json_t *config;
    const char *id;
    int signal_fd, reload_fd, wake_fd;
    struct pipeline idle; /* What the API shows between attempts. */
    struct api *api;
    struct endpoint *endpoint;
    struct group *group;
    GAsyncQueue *inbox; /* Of struct message. */

    pthread_mutex_t lock;
    struct attempt *attempt; /* NULL between two. */

    struct lead *lead; /* NULL unless it leads. */
    struct following following;
    bool is_leaving, is_done, must_rejoin, has_failed;
    event_time leaving_since;
    struct error failure;
};

/* node.c: runs until a signal, the end of the input, or a failure of this node's own. The first three members
 * and the signals' descriptors must be set. */
void node_run(struct cluster_node *node);
/* It ends the process's run. */
void node_fail(struct cluster_node *node, const struct error *err);
/* How INVITE and OFFER start. */
struct greeting {
    const char *release, *cluster, *worker, *address;
};
void greeting_write(struct buffer *out, const struct cluster_node *node, const char *worker);
struct greeting greeting_read(struct wire *wire);

static inline event_time steady_now(void) {
    return clock_steady(clock_system());
}

/* A message is lost if its link closes first. */
static inline void let_messages_leave(void) {
    g_usleep(G_USEC_PER_SEC / 2);
}

/* attempt.c */
/* With its config read and its store open. The hosts are copied. */
struct attempt *attempt_new(struct cluster_node *node, const struct json_t *job_config, struct layout layout,
                            struct store_term term, struct error *err);
void attempt_partition(struct attempt *attempt, const char *table);
/* Opens the links, and makes it the node's. */
void attempt_connect(struct cluster_node *node, struct attempt *attempt);
/* Once the coordinator has its opening. */
bool attempt_lay_out(struct cluster_node *node, struct attempt *attempt, struct error *err);
void attempt_launch(struct cluster_node *node);
/* Ends it at once, whether it is the node's or not. Accepts NULL. */
void attempt_end(struct cluster_node *node, struct attempt *attempt);
bool attempt_has_finished(const struct attempt *attempt);
/* Of the transport, or of this node's own tasks. NULL if there is none. */
const struct error *attempt_failure(const struct attempt *attempt, uint32_t *host);
/* On the endpoint's thread, with the lock. False for a message that is for the main thread. */
bool attempt_take(struct attempt *attempt, const struct envelope *envelope, nng_msg *payload);
void attempt_tick(struct attempt *attempt);

/* term.c */
void lead_begin(struct cluster_node *node);
/* Does nothing unless it leads. */
void lead_end(struct cluster_node *node);
/* Whether Kafka still gives it the lead that it began with, and no later leader is known. */
bool lead_holds(const struct cluster_node *node);
/* lead.c */
void lead_hear(struct cluster_node *node, const struct envelope *envelope, struct text payload);
void lead_step(struct cluster_node *node);

/* follow.c */
void follow_hear(struct cluster_node *node, const struct envelope *envelope, struct text payload);
/* True if it should be called again very soon. */
bool follow_step(struct cluster_node *node);
void follow_end(struct cluster_node *node);

/* The token that tells one state folder from another, to be freed with g_free(). NULL if it has none. */
char *folder_token(const struct setup *setup, bool may_make);

#endif
