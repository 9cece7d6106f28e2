/* The producer that the Kafka destinations have in common. */
#ifndef WEIR_CONNECTORS_KAFKA_SINK_PRODUCER_H
#define WEIR_CONNECTORS_KAFKA_SINK_PRODUCER_H

#include "connectors/kafka/sink/sink.h"
#include "connectors/sink/delivery.h"

/* librdkafka waits for a broker without end, so a silence of this length counts as a failed attempt. */
#define PRODUCER_SILENCE_MAX (5 * SECOND)
#define PRODUCER_RETRY_INTERVAL SECOND
/* Why an entry is parked. */
#define PRODUCER_TOO_LARGE "the error that it is too large for the topic"

struct producer {
    struct kafka_client client; /* First, since callbacks are given the client. */
    struct delivery_context *delivery;
    const struct kafka_sink_settings *settings;
    unsigned batch_shrinks; /* How often a broker has found a batch too large. */
    struct log_limit limit;
};

/* It is not yet connected. */
struct producer producer_of(const struct kafka_sink_settings *settings, struct delivery_context *delivery);
/* `transactional_id` may be NULL. A delivery report's opaque is the outbox entry. */
bool producer_connect(struct producer *producer, const char *transactional_id,
                      void (*delivered)(rd_kafka_t *, const rd_kafka_message_t *, void *producer),
                      struct error *err);
/* An entry with no body is a tombstone. */
rd_kafka_resp_err_t producer_send(struct producer *producer, struct outbox_entry *entry);
/* A broker refuses a batch whole, so an entry is itself too large only if it was alone in its batch.
 * Otherwise a new connection with smaller batches has to try. */
bool producer_sent_alone(const struct producer *producer, const struct outbox_entry *entry);
/* For an entry that is too large. False if it has no events to leave out, and then the caller has it parked.
 */
bool producer_truncate(struct producer *producer, struct outbox_entry *entry);

#endif
