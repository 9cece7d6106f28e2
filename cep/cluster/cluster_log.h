/* A cluster's own topic. It is compacted, and each record is JSON under one of these keys:
 *
 *     claim       {nonce}                        by a new leader, which has read all once it reads this back
 *     leader      {term, address}                `term` is the leader's epoch
 *     checkpoint  {term, number}                 the last that was committed
 *     plan        {format, version, graph}       a job config
 *     proposal    {id, format, graph, expires}   the one key that the leader does not write
 *     verdict     {id, version} or {id, error}
 */
#ifndef WEIR_CEP_CLUSTER_CLUSTER_LOG_H
#define WEIR_CEP_CLUSTER_CLUSTER_LOG_H

#include <jansson.h>

#include "cep/spec/job_spec.h"
#include "connectors/kafka/topic_writer.h"

/* What has been read of it. A topic_writer writes to it. */
struct cluster_log;

struct cluster_log *cluster_log_open(const struct job_spec *spec, struct error *err);
/* Accepts NULL. */
void cluster_log_close(struct cluster_log *log);
/* Reads what has arrived, after waiting for at most so long. True once it has read all that was there at
 * first. */
bool cluster_log_read(struct cluster_log *log, int timeout_ms);

/* The latest record with this key, or NULL. */
json_t *cluster_log_latest(const struct cluster_log *log, const char *key);
/* A member of that, or 0. */
uint64_t cluster_log_number(const struct cluster_log *log, const char *key, const char *member);
/* The oldest that has no verdict, which the caller releases; or NULL. */
json_t *cluster_log_take_proposal(struct cluster_log *log);
/* The first on that proposal, or NULL. */
const json_t *cluster_log_verdict(const struct cluster_log *log, const char *id);

#endif
