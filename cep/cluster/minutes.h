/* What a cluster's topic says. It is compacted, and each record is JSON under one of these keys:
 *
 *     claim       {nonce}                    by a new leader, which has read all once it reads this back
 *     leader      {term, address}
 *     checkpoint  {term, number}             the last that was committed
 *     plan        {format, version, graph}   a job config
 *     proposal    {id, format, graph, expires}   the one key that the leader does not write
 *     verdict     {id, version} or {id, error}
 */
#ifndef WEIR_CEP_CLUSTER_MINUTES_H
#define WEIR_CEP_CLUSTER_MINUTES_H

#include <jansson.h>

#include "cep/spec/setup.h"
#include "connectors/kafka/consumer/tail.h"
#include "connectors/kafka/topic_writer.h"

struct minutes {
    struct properties properties;
    struct tail *tail;
    json_t *latest;    /* By key. */
    json_t *proposals; /* Those that have no verdict, by id, the oldest first. */
    json_t *verdict;   /* The one that is awaited, once it has been read. */
    const char *awaited;
};

/* It must not move, and must be closed even if this fails. */
bool minutes_open(struct minutes *minutes, const struct setup *setup, struct error *err);
void minutes_close(struct minutes *minutes);
/* Reads what has arrived, after waiting for at most so long. */
void minutes_read(struct minutes *minutes, int timeout_ms);
/* Zero if there is none. */
uint64_t minutes_number(const struct minutes *minutes, const char *key, const char *member);

/* Takes over an object, and writes each member as a record. */
bool minutes_write(struct topic_writer *journal, json_t *records, struct error *err);

#endif
