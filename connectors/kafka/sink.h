/* Sinks that produce sink records to a topic, keyed by their key. They retry for as long as the job runs, and
 * take no more input when they hold too much, so an outage slows the job and loses nothing. Their parallelism
 * is 1. */
#ifndef WEIR_CONNECTORS_KAFKA_SINK_H
#define WEIR_CONNECTORS_KAFKA_SINK_H

#include "connectors/kafka/client.h"
#include "connectors/sink/sink.h"

/* Asks Kafka whether this node still leads its cluster. Zeroed outside one. */
struct mandate {
    bool (*confirm)(void *context, struct error *err);
    void *context;
};

struct kafka_sink_settings {
    struct sink_terms terms;
    const struct properties *properties;
    const char *topic;
    /* For exactly-once: the same at every restart, and shared with no other sink anywhere. */
    const char *identity;
    const char *marker_path; /* For exactly-once: a file that only sinks of that identity use. */
    bool tombstones;         /* For a status sink: a sink record that closes an incident deletes its key. */
    struct mandate mandate;  /* For exactly-once: asked by each new producer, before it commits anything. */
};

/* At once, and at least once. */
extern const struct operator_type kafka_sink;
/* As that, for a compacted topic: a key's last record is its last sink record's essential part, with a
 * `state`. */
extern const struct operator_type kafka_status_sink;
/* Exactly once for a read_committed consumer, when a checkpoint that holds the sink record is complete. */
extern const struct operator_type kafka_transaction_sink;

#endif
