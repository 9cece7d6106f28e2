/* A librdkafka client whose partitions are fetched into one short queue, which it keeps filled. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_FETCHER_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_FETCHER_H

#include "connectors/kafka/client.h"

struct kafka_fetcher;

/* Borrows its arguments, and writes to `wake_fd`, an eventfd, when the queue gets a message. It counts how
 * often fetching is interrupted. A log can be replaced under a fetch only then, and librdkafka carries on
 * afterwards without a word. */
struct kafka_fetcher *kafka_fetcher_open(const struct properties *properties, const struct log *log,
                                         int wake_fd, _Atomic uint64_t *interruptions, struct error *err);
/* Every partition must have been stopped, and every message and topic destroyed. Accepts NULL. */
void kafka_fetcher_close(struct kafka_fetcher *fetcher);
rd_kafka_t *kafka_fetcher_handle(const struct kafka_fetcher *fetcher);
/* It goes on until rd_kafka_consume_stop(), which drops what the queue has of the partition. */
bool kafka_fetcher_start(struct kafka_fetcher *fetcher, rd_kafka_topic_t *topic, int32_t partition,
                         int64_t offset);
/* Returns at once, with the number of messages, which the caller destroys. */
size_t kafka_fetcher_read(struct kafka_fetcher *fetcher, rd_kafka_message_t **messages, size_t most);

#endif
