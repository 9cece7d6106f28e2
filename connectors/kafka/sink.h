/* Sinks that produce parcels to a topic, keyed by their key. They retry for as long as the job runs, and take
 * no more input when they hold too much, so an outage slows the job and loses nothing. Their parallelism
 * is 1. */
#ifndef WEIR_CONNECTORS_KAFKA_SINK_H
#define WEIR_CONNECTORS_KAFKA_SINK_H

#include <stdatomic.h>

#include "connectors/kafka/client.h"
#include "streams/operator.h"

struct kafka_sink_settings {
    const struct properties *properties;
    const char *topic;
    const char *name; /* Under which a checkpoint has its undelivered parcels. */
    const char
        *identity; /* For exactly-once: the same at every restart, and shared with no other sink anywhere. */
    size_t bytes_max;
    const struct log *log;
    const struct checkpoint *restored; /* May be NULL. */
    _Atomic uint64_t *dropped;
};

/* At once, and at least once. */
extern const struct operator_type kafka_sink;
/* Exactly once for a read_committed consumer, when a checkpoint that holds the parcel is complete. */
extern const struct operator_type kafka_transaction_sink;

#endif
