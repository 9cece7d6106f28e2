#include "connectors/kafka/consumer.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory/alloc.h"

bool consumer_open(struct consumer *consumer, const struct probe_settings *settings, struct error *err) {
    /* What is read soon after it was fetched is still in the cache, so the queue is short. */
    static const struct property defaults[] = {{"fetch.wait.max.ms", "50"},
                                               {"queued.min.messages", "30000"},
                                               {"queued.max.messages.kbytes", "65536"},
                                               {"fetch.error.backoff.ms", "100"},
                                               {NULL, NULL}};
    static const struct property required[] = {
        {"enable.partition.eof", "true"}, {"auto.offset.reset", "error"}, {NULL, NULL}};
    *consumer = (struct consumer){.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (consumer->wake_fd < 0) return error_from_errno(err, "setting up Kafka");
    struct kafka_role role = {.type = RD_KAFKA_CONSUMER,
                              .defaults = defaults,
                              .chosen = settings->properties,
                              .required = required};
    if (!kafka_client_open(&consumer->client, &role, settings->log, err)) return false;
    consumer->queue = rd_kafka_queue_new(consumer->client.handle);
    rd_kafka_queue_io_event_enable(consumer->queue, consumer->wake_fd, &(eventfd_t){1}, sizeof(eventfd_t));
    consumer->probe = probe_start(settings, consumer->wake_fd, err);
    for (size_t i = 0; consumer->probe && i < settings->topic_count; i++)
        consumer_add_topic(consumer, settings->topics[i]);
    return consumer->probe != NULL;
}

rd_kafka_topic_t *consumer_add_topic(struct consumer *consumer, const char *name) {
    consumer->topics = alloc_reserve(consumer->topics, &consumer->capacity, consumer->topic_count + 1,
                                     sizeof(rd_kafka_topic_t *));
    return consumer->topics[consumer->topic_count++] =
               rd_kafka_topic_new(consumer->client.handle, name, NULL);
}

void consumer_close(struct consumer *consumer) {
    probe_stop(consumer->probe);
    for (size_t i = 0; i < consumer->topic_count; i++) rd_kafka_topic_destroy(consumer->topics[i]);
    if (consumer->queue) rd_kafka_queue_destroy(consumer->queue);
    kafka_client_close(&consumer->client);
    if (consumer->wake_fd >= 0) close(consumer->wake_fd);
    nudger_fini(&consumer->nudger);
    free(consumer->topics);
}

size_t consumer_read(struct consumer *consumer, rd_kafka_message_t **messages, size_t most) {
    eventfd_t ignored = 0;
    eventfd_read(consumer->wake_fd, &ignored);
    rd_kafka_poll(consumer->client.handle, 0);
    ssize_t count = rd_kafka_consume_batch_queue(consumer->queue, 0, messages, most);
    if (count <= 0) return 0;
    nudger_note(&consumer->nudger, consumer->client.handle, messages, (size_t)count);
    return (size_t)count;
}

size_t consumer_topic_of(struct consumer *consumer, const rd_kafka_message_t *message) {
    size_t index = consumer->last_topic;
    if (index >= consumer->topic_count || consumer->topics[index] != message->rkt) index = 0;
    while (index < consumer->topic_count && consumer->topics[index] != message->rkt) index++;
    consumer->last_topic = index;
    return message->partition < 0 ? consumer->topic_count : index;
}

bool consumer_lost_offset(const rd_kafka_message_t *message) {
    return message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
           message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
}
