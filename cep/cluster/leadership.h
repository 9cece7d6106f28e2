/* Decides whether a node leads its cluster, and what it runs. It is a state machine with no I/O and no clock:
 * the node tells it what it sees, and carries out its effects.
 *
 * The leader spreads the job over the nodes that answer it. Each such *layout* is a whole pipeline, started
 * from the last checkpoint. A failure, a node that joins or leaves, or a new plan ends it and leads to
 * another.
 *
 *     CLAIM ─▶ TAKE_OVER ─▶ INVITE ─▶ DEPLOY ─▶ LAUNCH ─▶ (STOP) ─▶ CANCEL ─┐
 *                              ▲────────────────────────────────────────────┴─▶ RESIGN */
#ifndef WEIR_CEP_CLUSTER_LEADERSHIP_H
#define WEIR_CEP_CLUSTER_LEADERSHIP_H

#include "cep/protocol/messages.h"
#include "streams/transport/transport.h"

enum leadership_effect {
    LEADERSHIP_CLAIM,       /* Fence all earlier leaders, and write a claim to the cluster log. */
    LEADERSHIP_TAKE_OVER,   /* Write the layout's leader epoch there, and find the last checkpoint. */
    LEADERSHIP_RESIGN,      /* Close the cluster log. */
    LEADERSHIP_REJOIN,      /* Leave the group and join it again, so that Kafka chooses a leader afresh. */
    LEADERSHIP_REVIEW_PLAN, /* Answer the oldest proposal, if any, or make it the new plan. */
    LEADERSHIP_REJECT_PLAN, /* Drop the new plan, for the reason in `text`. */
    LEADERSHIP_INVITE,      /* The member whose id is `text`. */
    LEADERSHIP_DEPLOY,      /* Restore the last checkpoint in the layout, and have its workers do so. */
    LEADERSHIP_SEND,        /* A message of the kind `subject`, from the leader to its workers, or back. */
    LEADERSHIP_BLAME,       /* Tell the leader that the host `subject` has failed, as `text` says. */
    LEADERSHIP_LAUNCH,      /* Start this node's tasks. */
    LEADERSHIP_STOP,        /* Stop the job at a checkpoint, for the reason in `text`. */
    LEADERSHIP_CANCEL,      /* End this node's tasks at once. */
    LEADERSHIP_WARN,        /* Log `text`. */
    LEADERSHIP_EXIT,        /* With the error `text`, unless that is NULL. No input may follow. */
};

struct leadership_settings {
    const char *id; /* A member's id is NAME@ADDRESS. */
    uint32_t slots, nodes_min;
    event_time timeout;
    /* It must give no input. What comes of an effect is for the next tick to tell. */
    void (*handler)(void *context, enum leadership_effect effect, uint32_t subject, const char *text);
    void *context;
};

/* What a node sees at one moment. */
struct node_view {
    event_time now;
    uint64_t wall_ms;
    bool is_leaving;
    uint64_t assignment;        /* As group_assignment(). */
    const char *const *members; /* As group_members(). */

    /* The cluster log, between CLAIM and RESIGN. */
    const struct error *log_failure;
    uint64_t logged_epoch; /* The latest leader's. */
    bool has_read_claim;
    bool has_committed; /* A checkpoint of the latest layout. */
    bool has_new_plan;  /* It has been submitted, and no checkpoint under it is committed. */

    /* This node's tasks, between their deployment and CANCEL. */
    const struct error *failure;
    uint32_t failed_host;
    bool has_finished, has_outgrown_table;
    bool is_in_doubt; /* After CANCEL: the state folder may lack a checkpoint that was committed. */
};

/* One node's. */
struct leadership;

struct leadership *leadership_new(struct leadership_settings settings);
void leadership_free(struct leadership *node);

/* Comes many times a second, and after every other input. */
void leadership_on_tick(struct leadership *node, const struct node_view *view);
/* `refusal` is empty, or why the member cannot work for this leader. */
void leadership_on_offer(struct leadership *node, event_time now, const struct envelope *envelope,
                         const char *id, const char *refusal);
/* For any other kind. False if it is stale, or needs nothing more. If true, the node answers an invitation
 * with an offer, deploys a deployment, and gives anything else to its tasks. */
bool leadership_on_message(struct leadership *node, const struct envelope *envelope, struct text payload);

/* The latest that the node has had a part in. Only a leader's has its hosts. */
const struct layout *leadership_layout(const struct leadership *node);

#endif
