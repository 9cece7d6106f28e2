#include "connectors/kafka/sink/producer.h"

#include <glib.h>

struct producer producer_of(const struct kafka_sink_settings *settings, struct delivery_context *delivery) {
    delivery->noun = "topic";
    delivery->name = settings->topic;
    return (struct producer){.delivery = delivery, .settings = settings};
}

static size_t batch_bytes(const struct producer *producer) {
    return producer->batch_shrinks < 10 ? (size_t)1 << (20 - 2 * producer->batch_shrinks) : 1;
}

/* The partitioner is the Java client's, so that other producers of the topic agree on a key's partition. */
bool producer_connect(struct producer *producer, const char *transactional_id,
                      void (*delivered)(rd_kafka_t *, const rd_kafka_message_t *, void *producer),
                      struct error *err) {
    static const struct property defaults[] = {{"enable.idempotence", "true"},
                                               {"message.timeout.ms", "0"},
                                               {"partitioner", "murmur2_random"},
                                               {"linger.ms", "2"},
                                               {NULL, NULL}};
    char size[24];
    snprintf(size, sizeof size, "%zu", batch_bytes(producer));
    const struct property batch = {producer->batch_shrinks ? "batch.size" : NULL, size},
                          plain[] = {batch, {NULL, NULL}},
                          transactional[] = {{"transactional.id", transactional_id},
                                             {"enable.idempotence", "true"},
                                             {"message.timeout.ms", "0"},
                                             {"retry.backoff.ms", "20"},
                                             batch,
                                             {NULL, NULL}};
    struct kafka_role role = {.type = RD_KAFKA_PRODUCER,
                              .defaults = defaults,
                              .chosen = &producer->settings->properties,
                              .required = transactional_id ? transactional : plain,
                              .delivered = delivered};
    return kafka_client_open(&producer->client, &role, producer->delivery->options->log, err);
}

rd_kafka_resp_err_t producer_send(struct producer *producer, struct outbox_entry *entry) {
    return rd_kafka_producev(
        producer->client.handle, RD_KAFKA_V_TOPIC(producer->settings->topic),
        RD_KAFKA_V_KEY(entry->record.key.data, entry->record.key.size),
        RD_KAFKA_V_VALUE(entry->body.size ? (void *)entry->body.data : NULL, entry->body.size),
        RD_KAFKA_V_OPAQUE(entry), RD_KAFKA_V_END);
}

bool producer_sent_alone(const struct producer *producer, const struct outbox_entry *entry) {
    return entry->body.size >= batch_bytes(producer);
}

bool producer_truncate(struct producer *producer, struct outbox_entry *entry) {
    const struct log *log = producer->delivery->options->log;
    struct text body = entry->body;
    if (!outbox_truncate(entry)) return false;
    log_limited(log, &producer->limit,
                "a record of %zu bytes is too large for topic %s, and is sent without its events; raise "
                "message.max.bytes",
                body.size, producer->settings->topic);
    return true;
}
