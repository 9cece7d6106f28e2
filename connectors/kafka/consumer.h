/* A consumer of some topics with no group, whose partitions share one queue, and a probe that watches them.
 */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_H

#include "connectors/kafka/nudge.h"
#include "connectors/kafka/probe.h"

/* It must not move while it is open. */
struct consumer {
    struct kafka_client client;
    struct nudger nudger;
    rd_kafka_queue_t *queue;
    rd_kafka_topic_t **topics;
    size_t topic_count, capacity, last_topic;
    struct probe *probe;
    int wake_fd; /* Readable when there may be a message or a sighting. */
};

/* Close it even if this fails. */
bool consumer_open(struct consumer *consumer, const struct probe_settings *settings, struct error *err);
/* Every partition must have been stopped. */
void consumer_close(struct consumer *consumer);
/* For one that the probe has found. It goes last. */
rd_kafka_topic_t *consumer_add_topic(struct consumer *consumer, const char *name);
/* Returns at once, with the number of messages, which the caller destroys. */
size_t consumer_read(struct consumer *consumer, rd_kafka_message_t **messages, size_t most);
/* The index of the message's topic, or `topic_count` if it has none. */
size_t consumer_topic_of(struct consumer *consumer, const rd_kafka_message_t *message);
/* Whether the message says that the partition does not have the offset that was asked for. */
bool consumer_lost_offset(const rd_kafka_message_t *message);

#endif
