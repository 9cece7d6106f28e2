/* A source that reads topics for ever. Its tasks share the partitions out among themselves, with no consumer
 * group. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_SOURCE_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_SOURCE_H

#include "connectors/kafka/client.h"
#include "connectors/kafka/source/inputs.h"
#include "connectors/source/emitter.h"

struct kafka_source_settings {
    const struct source_settings *common;
    const struct properties *properties;
    const struct input_topic *topics;
    size_t topic_count;
};

extern const struct operator_type kafka_source;

#endif
