/* A source that reads a range of topics to its end, and commits nothing. Its parallelism is 1. It sends no
 * watermark before the end, so its events wait in the match tasks, on disk if need be. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_RANGE_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_RANGE_H

#include "connectors/kafka/source/source.h"

struct kafka_range_settings {
    struct kafka_source_settings source; /* The range is that of its emitter. */
    bool drain;
    FILE *progress; /* A terminal, or NULL. */
};

extern const struct operator_type kafka_range_source;

#endif
