/* What one source task knows of a topic: which partitions it reads, how far each has come, and so its
 * watermark. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_H

#include "base/memory/arena.h"
#include "connectors/kafka/consumer/consumer.h"
#include "connectors/kafka/consumer/positions.h"
#include "connectors/kafka/source/source.h"

/* No partition is held back for a smaller lead. */
#define LEAD_MIN (10 * SECOND)

/* Where a reader stands. Shared by its topics. */
struct reader {
    struct arena *arena;
    struct consumer *consumer;
    const struct log *log;
    uint32_t index, count;
    event_time watermark; /* No event that it emits may be earlier. */
    struct meters *meters;
};

struct topic_partition {
    struct partition partition;
    struct assignment *assignment;

    /* The bytes that still wait downstream for the other partitions, counted in two generations. */
    uint64_t older_bytes, newer_bytes;
    event_time older_until;
};

struct topic {
    const struct input_topic *input;
    size_t number;                  /* The consumer's, unless it is a pattern. */
    struct topic_partition **by_id; /* NULL where it is another reader's. */
    int32_t partition_count, announced_count;
    bool seen;                  /* The cluster has answered about it. */
    bool has_found;             /* It is a pattern, and the topics that match hold time in its place. */
    rd_kafka_resp_err_t error;  /* Why it cannot be read now. */
    struct timeline while_away; /* Stands in for the partitions of a topic that does not exist yet. */
    struct partition_meters away_meters; /* The first reader's, while it does. */
};

/* Assigns the partitions that are new. */
void topic_extend(struct topic *topic, const struct reader *reader, const struct topic_snapshot *seen);
/* Lets time pass on the partitions that are quiet, after the consumer has had the snapshot. A missing topic
 * counts as quiet only if `others_exist`: with nothing to read, there is nothing to gain by letting time
 * pass. */
void topic_observe(struct topic *topic, const struct snapshot *snapshot, bool others_exist);
/* Stops fetching the partitions that are far ahead of the job's watermark, and resumes them as it nears. */
void topic_pace(struct topic *topic, event_time job_watermark);
void topic_update_meters(struct topic *topic, const struct reader *reader);
/* TIME_MAX if the reader has no part in it. */
event_time topic_watermark(const struct topic *topic);
/* Warns if a partition or the topic has this watermark, which is far behind the wall clock. */
void topic_warn_of_holding(const struct topic *topic, const struct reader *reader, event_time watermark,
                           event_time now);
void topic_restore(struct topic *topic, const struct reader *reader, const struct read_position *position);
/* False if it is to start at the latest offsets, and does not know them yet. */
bool topic_save(const struct topic *topic, struct buffer *out);

#endif
