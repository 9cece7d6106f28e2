#include "connectors/kafka/consumer/tail.h"

#include <stdlib.h>

enum { MESSAGES_PER_READ = 256 };

struct tail {
    struct tail_settings settings;
    struct consumer *consumer;
    /* Those before `taken` have been looked at. All are destroyed before the next read. */
    rd_kafka_message_t *messages[MESSAGES_PER_READ];
    size_t taken, count;
};

struct tail *tail_open(const struct tail_settings *settings, struct error *err) {
    struct metadata_settings metadata = {.properties = settings->properties,
                                         .log = settings->log,
                                         .reader_count = 1,
                                         .clock = clock_system(),
                                         .up = settings->up};
    struct tail *tail = alloc_bytes(sizeof *tail);
    *tail = (struct tail){.settings = *settings, .consumer = consumer_new(&metadata, settings->gaps)};
    for (size_t i = 0; i < settings->topic_count; i++)
        consumer_add_topic(tail->consumer, settings->topics[i]);
    if (consumer_connect(tail->consumer, err)) return tail;
    tail_close(tail);
    return NULL;
}

static void destroy_messages(struct tail *tail) {
    while (tail->count) rd_kafka_message_destroy(tail->messages[--tail->count]);
    tail->taken = 0;
}

void tail_close(struct tail *tail) {
    if (!tail) return;
    destroy_messages(tail);
    consumer_free(tail->consumer);
    free(tail);
}

void tail_restore(struct tail *tail, struct position_reader *reader) {
    for (struct read_position position; position_next(reader, &position);) {
        for (size_t i = 0; i < tail->settings.topic_count && position.partition >= 0; i++) {
            if (strcmp(tail->settings.topics[i], position.topic) == 0)
                assignment_seek(consumer_assign(tail->consumer, i, position.partition), &position.cursor);
        }
    }
}

void tail_save(const struct tail *tail, struct buffer *out) {
    for (size_t i = 0; i < tail->settings.topic_count; i++) {
        for (int32_t id = 0; id < consumer_partition_count(tail->consumer, i); id++)
            position_save(out, &(struct read_position){
                                   .topic = tail->settings.topics[i],
                                   .partition = id,
                                   .cursor = *assignment_cursor(consumer_assign(tail->consumer, i, id))});
    }
}

static void take_snapshot(struct tail *tail) {
    const struct snapshot *snapshot = consumer_take_snapshot(tail->consumer);
    if (!snapshot) return;
    consumer_fetch_all(tail->consumer, snapshot, 0);
    consumer_observe(tail->consumer, snapshot);
}

bool tail_next(struct tail *tail, struct tail_record *record) {
    for (;;) {
        if (tail->taken == tail->count) {
            destroy_messages(tail);
            tail->count = consumer_read(tail->consumer, tail->messages, MESSAGES_PER_READ);
            take_snapshot(tail);
            if (!tail->count) return false;
        }
        const rd_kafka_message_t *message = tail->messages[tail->taken++];
        struct assignment *assignment = consumer_accept(tail->consumer, message);
        if (!assignment) continue;
        assignment_advance(assignment, message, NULL);
        *record = (struct tail_record){consumer_topic_of(tail->consumer, message),
                                       message->partition,
                                       message->offset,
                                       rd_kafka_message_timestamp(message, NULL),
                                       {message->key, message->key_len},
                                       {message->payload, message->len}};
        return true;
    }
}

struct consumer *tail_consumer(const struct tail *tail) {
    return tail->consumer;
}
