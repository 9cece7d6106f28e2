/* The leader's state, for the two files that lead. */
#ifndef WEIR_CEP_CLUSTER_LEAD_H
#define WEIR_CEP_CLUSTER_LEAD_H

#include "cep/cluster/crew.h"
#include "cep/cluster/minutes.h"

struct lead {
    uint64_t tenure;
    struct epoch epoch; /* Of its latest attempt. */
    struct topic_writer *journal;
    struct minutes minutes;
    struct crew crew;
    GHashTable *outgrown; /* Names of tables that the next layout must partition. */

    json_t *plan; /* As the topic has it, or NULL. */
    /* A plan becomes the cluster's in one transaction with the first checkpoint under it. */
    json_t *trial;             /* The records for that, or NULL. */
    json_t *committing;        /* The attempt's own copy of them, or NULL. */
    atomic_bool has_committed; /* In this attempt. */

    uint32_t unready;
    bool is_on_trial; /* The attempt runs the trial's plan, which is not known to be committed. */
    bool is_stopping;
};

/* term.c: for a store. */
bool commit_checkpoint(void *context, uint64_t number, struct error *err);
bool confirm_mandate(void *context, struct error *err);
/* The graph that the next attempt is to run. */
const json_t *current_job_config(const struct lead *lead);
/* Answers the oldest proposal if it cannot stand, and puts it on trial if it may. True if one has been. */
bool take_proposal(struct cluster_node *node);
void accept_trial(struct cluster_node *node);
/* False if there is no proposal on trial. */
bool reject_trial(struct cluster_node *node, const char *why);

#endif
