/* What the benchmark's Kafka programs share. They exit at the first error. */
#ifndef WEIR_TESTS_BENCH_PROGRAMS_CLIENT_H
#define WEIR_TESTS_BENCH_PROGRAMS_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

typedef void delivery_handler(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context);

/* `settings` holds names and values in turn, and ends with NULL. `delivered` may be NULL. */
static inline rd_kafka_t *client_new(rd_kafka_type_t type, const char *broker, const char *const *settings,
                                     delivery_handler *delivered) {
    char error[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if (rd_kafka_conf_set(conf, "bootstrap.servers", broker, error, sizeof error)) fail(error);
    if (rd_kafka_conf_set(conf, "socket.nagle.disable", "true", error, sizeof error)) fail(error);
    for (; *settings; settings += 2)
        if (rd_kafka_conf_set(conf, settings[0], settings[1], error, sizeof error)) fail(error);
    if (delivered) rd_kafka_conf_set_dr_msg_cb(conf, delivered);
    rd_kafka_t *client = rd_kafka_new(type, conf, error, sizeof error);
    if (!client) fail(error);
    return client;
}

/* Reads partitions from their start, with no group. Its prefetch queue is long enough that it never stalls.
 */
static inline rd_kafka_queue_t *consumer_new(const char *broker, const char *topic_name, int partitions) {
    static const char *const settings[] = {"fetch.wait.max.ms",
                                           "50",
                                           "queued.min.messages",
                                           "1000000",
                                           "queued.max.messages.kbytes",
                                           "131072",
                                           "fetch.error.backoff.ms",
                                           "100",
                                           NULL};
    rd_kafka_t *client = client_new(RD_KAFKA_CONSUMER, broker, settings, NULL);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, topic_name, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    for (int i = 0; i < partitions; i++)
        if (rd_kafka_consume_start_queue(topic, i, RD_KAFKA_OFFSET_BEGINNING, queue))
            fail(rd_kafka_err2str(rd_kafka_last_error()));
    return queue;
}

#endif
