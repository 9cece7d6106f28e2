/* The topics that sources name, and the patterns that they give for more. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_INPUTS_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_INPUTS_H

#include "connectors/source/partition.h"

/* No topic may be named twice. */
struct input_topic {
    const struct stream *stream;
    const char *name; /* That of a pattern is its text between slashes, which no topic can have. */
    uint32_t number;  /* Among the stream's topics. */
    /* The least timestamp of the first record to read: TIME_MIN for the earliest, and TIME_MAX for the end. A
     * partition that appears later is always read from its start. */
    event_time start;
    const struct regex *pattern; /* NULL, unless it is a pattern or was found by one. */
};

static inline bool input_is_pattern(const struct input_topic *input) {
    return input->name[0] == '/';
}

/* A partition's number among all those of its stream, which orders the events of one time. */
uint32_t input_partition_number(const struct input_topic *topic, uint32_t id);
/* The input that names the topic, or else the first pattern that matches it, or NULL. Kafka's own topics
 * match none. */
const struct input_topic *input_for(const struct input_topic *inputs, size_t count, const char *topic);

#endif
