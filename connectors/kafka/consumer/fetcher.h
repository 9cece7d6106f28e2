/* A librdkafka client that fetches partitions from given offsets into one queue. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_FETCHER_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_FETCHER_H

#include "connectors/kafka/client.h"

struct kafka_fetcher;

/* Borrows its arguments, and writes to `wake_fd`, an eventfd, when the queue gets a message. */
struct kafka_fetcher *kafka_fetcher_open(const struct properties *properties, const struct log *log,
                                         int wake_fd, struct error *err);
/* For these two, every partition must have been stopped and every message destroyed. The first accepts NULL.
 */
void kafka_fetcher_close(struct kafka_fetcher *fetcher);
/* Replaces the client by one that knows nothing of the cluster. If that fails, the old one stays. */
bool kafka_fetcher_reopen(struct kafka_fetcher *fetcher, struct error *err);

/* Topics are numbered from 0. Borrows the name. */
void kafka_fetcher_add_topic(struct kafka_fetcher *fetcher, const char *name);
bool kafka_fetcher_start(struct kafka_fetcher *fetcher, size_t topic, int32_t partition, int64_t offset);
/* What the queue has of the partition is dropped. */
void kafka_fetcher_stop(struct kafka_fetcher *fetcher, size_t topic, int32_t partition);
/* Returns at once, with the number of messages, which the caller destroys. */
size_t kafka_fetcher_read(struct kafka_fetcher *fetcher, rd_kafka_message_t **messages, size_t most);
/* The number of the message's topic, or their count if it is not of a partition. */
size_t kafka_fetcher_topic_of(struct kafka_fetcher *fetcher, const rd_kafka_message_t *message);
bool kafka_fetcher_find_times(struct kafka_fetcher *fetcher, rd_kafka_topic_partition_list_t *times);
/* How often fetching has been interrupted. A log can be replaced under a fetch only then, and librdkafka
 * carries on afterwards without a word. */
uint64_t kafka_fetcher_interruptions(const struct kafka_fetcher *fetcher);

#endif
