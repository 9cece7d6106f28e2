/* How far the partitions of topics have been read: in a checkpoint, and committed to Kafka for lag monitors.
 */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_POSITIONS_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_POSITIONS_H

#include "connectors/kafka/client.h"
#include "connectors/kafka/consumer/cursor.h"
#include "streams/checkpoint/checkpoint.h"
#include "streams/time/watermark.h"

/* A topic that the cluster has answered about has one with the partition -1, even if it has no partitions. */
struct read_position {
    const char *topic;
    int32_t partition;
    struct cursor cursor;
    event_time watermark, newest;
};

void position_save(struct buffer *out, const struct read_position *position);

/* Starts zeroed but for the first two. */
struct position_reader {
    const struct checkpoint *checkpoint; /* May be NULL. */
    const char *part;
    size_t cursor;
    struct wire wire;
};

/* False at the end, or if `wire` has failed. */
bool position_next(struct position_reader *reader, struct read_position *position);

bool committer_open(struct kafka_client *committer, const struct properties *properties,
                    const struct log *log, struct error *err);
/* It does not wait, and a failure costs only the monitors' view. */
void committer_commit(struct kafka_client *committer, const struct checkpoint *checkpoint);

#endif
