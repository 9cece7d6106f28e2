/* What a leader writes to the cluster log: its claim, its epoch, its checkpoints, and the plan.
 *
 * A plan is the job config that all nodes run. A new one becomes the cluster's in one transaction with the
 * first checkpoint under it, so one that cannot run changes nothing. */
#ifndef WEIR_CEP_CLUSTER_LEADER_H
#define WEIR_CEP_CLUSTER_LEADER_H

#include "cep/cluster/leadership.h"
#include "cep/cluster/node.h"

struct leader;

/* These carry out the leadership's effects of the same names. Resigning accepts NULL. A write that fails is
 * no failure of theirs, but shows in the view. */
struct leader *leader_claim(const struct node_settings *node, struct error *err);
bool leader_take_over(struct leader *leader, uint64_t epoch, struct error *err);
void leader_review_plan(struct leader *leader);
void leader_reject_plan(struct leader *leader, const char *why);
void leader_resign(struct leader *leader);
/* Reads the log, and fills its part of the view. */
void leader_observe(struct leader *leader, struct node_view *view);

/* Returns the job config that a new layout is to run. */
const json_t *leader_begin_layout(struct leader *leader);
/* Whether that config changes where this table's rows come from. */
bool leader_changes_table(const struct leader *leader, const char *table);
/* For the job's threads, whose context is the leader. Both fail once it has been fenced. */
bool leader_commit(void *context, uint64_t checkpoint, struct error *err);
bool leader_confirm(void *context, struct error *err);

/* For any node: reads a plan's job config, with the rest of the node's own, into a new spec. */
bool plan_load(const struct node_settings *node, const json_t *job_config, struct job_spec *spec,
               struct error *err);
/* The token that tells one state folder from another, to be freed with g_free(). NULL if it has none. */
char *folder_token(const struct job_spec *spec, bool may_make);

#endif
