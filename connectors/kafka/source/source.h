/* A source that reads topics. Its tasks share the partitions out among themselves, with no consumer group.
 *
 * In a live job it reads for ever. In a bounded one it has one task, which reads the job's range of time up
 * to the ends that the topics had at the start. Then it sends no watermark, so its events wait in the match
 * tasks, on disk if need be. */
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
    /* For a bounded job. */
    bool drain;
    FILE *progress; /* A terminal, or NULL. */
};

extern const struct operator_type kafka_source;

#endif
