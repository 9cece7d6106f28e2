/* A thread that keeps asking the cluster which partitions some topics have, and where they end. It is the
 * only evidence that a silent partition is really silent, and not just out of reach. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_METADATA_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_METADATA_H

#include "base/report/meters.h"
#include "base/time/clock.h"
#include "connectors/kafka/client.h"

struct topic_snapshot {
    const char *name;
    rd_kafka_resp_err_t error; /* Why it has no partitions. */
    int32_t partition_count;
    int64_t *ends; /* By partition; -1 where it is not ours, or could not be learned. */
};

struct snapshot {
    struct arena *arena; /* Holds it. */
    event_time time;     /* Wall time, from before the questions were asked. */
    bool continuous;     /* Answers have come promptly ever since the snapshot that was taken before. */
    struct topic_snapshot *topics; /* Those that were named, and then all that have ever been found. */
    size_t topic_count;
};

struct metadata_settings {
    const struct properties *properties;
    const struct log *log;
    uint32_t reader, reader_count;
    const struct clock *clock;
    struct meter *const *up; /* NULL, or a list that ends in NULL: set to whether the cluster answers. */
    /* NULL, or tells the poller's thread which topics to look for in the cluster's list. */
    bool (*is_wanted)(const void *context, const char *topic);
    const void *context;
};

struct metadata_poller;

/* Which of several readers has the partition. */
uint32_t partition_reader(const char *topic, int32_t partition, uint32_t reader_count);

/* Writes to `wake_fd`, an eventfd, when it has a snapshot. Copies the settings, and borrows what they point
 * to. */
struct metadata_poller *metadata_poller_start(const struct metadata_settings *settings,
                                              const char *const *topics, size_t topic_count, int wake_fd,
                                              struct error *err);
/* Waits for the question in flight, at most about a second. Accepts NULL. */
void metadata_poller_stop(struct metadata_poller *poller);
/* The latest snapshot if it is new, or NULL. It lasts until the next one is returned. */
const struct snapshot *metadata_poller_take(struct metadata_poller *poller);

#endif
