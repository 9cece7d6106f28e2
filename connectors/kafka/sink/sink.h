/* Destinations that produce each record to a topic, under its key. */
#ifndef WEIR_CONNECTORS_KAFKA_SINK_SINK_H
#define WEIR_CONNECTORS_KAFKA_SINK_SINK_H

#include "connectors/kafka/client.h"
#include "connectors/sink/sink.h"

struct kafka_sink_settings {
    const char *topic;
    struct properties properties;
    bool tombstones; /* For a status topic: a record that closes an incident deletes its key. */
};

/* At once, and at least once. */
extern const struct destination_type kafka_destination;
/* The same for a compacted topic. A key's value is the essential part of its last record, with a `state`. */
extern const struct destination_type kafka_status_destination;
/* Exactly once for a read_committed consumer, when a checkpoint that holds the record is complete. */
extern const struct destination_type kafka_transaction_destination;

#endif
