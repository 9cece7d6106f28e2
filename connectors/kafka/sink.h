/* A sink that produces parcels to a topic, keyed by their key. It retries for as long as the job runs, and
 * waits when its queue is full, so an outage slows the job and loses nothing. */
#ifndef WEIR_CONNECTORS_KAFKA_SINK_H
#define WEIR_CONNECTORS_KAFKA_SINK_H

#include "connectors/kafka/client.h"
#include "streams/operator.h"

struct kafka_sink_settings {
    const struct properties *properties;
    const char *topic;
    const struct log *log;
};

extern const struct operator_type kafka_sink;

#endif
