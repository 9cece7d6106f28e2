#include "connectors/kafka/tail.h"

#include <inttypes.h>

#include "base/memory/arena.h"
#include "connectors/kafka/consumer.h"

struct followed {
    int64_t next, first_end; /* The second is -1 until it is known. */
};

struct followed_topic {
    struct followed *partitions;
    int32_t count, started;
    bool seen;
    rd_kafka_resp_err_t error;
};

struct tail {
    struct arena *arena;
    const char *const *names;
    const struct log *log;
    struct consumer consumer;
    struct followed_topic *topics;
    rd_kafka_message_t *message;
    event_time skip_before; /* Zero for nothing. */
    uint64_t gaps;
    struct log_limit errors;
};

struct tail *tail_open(const struct properties *properties, const char *const *topics, size_t count,
                       const struct log *log, struct error *err) {
    struct arena *arena = arena_new();
    struct tail *tail = arena_alloc(arena, sizeof *tail);
    *tail = (struct tail){.arena = arena,
                          .names = topics,
                          .log = log,
                          .topics = arena_alloc(arena, count * sizeof *tail->topics)};
    if (consumer_open(
            &tail->consumer,
            &(struct probe_settings){properties, log, topics, count, 0, 1, clock_system(), NULL, NULL, NULL},
            err))
        return tail;
    tail_close(tail);
    return NULL;
}

void tail_close(struct tail *tail) {
    if (!tail) return;
    if (tail->message) rd_kafka_message_destroy(tail->message);
    for (size_t i = 0; i < tail->consumer.topic_count; i++) {
        for (int32_t id = 0; id < tail->topics[i].started; id++)
            rd_kafka_consume_stop(tail->consumer.topics[i], id);
    }
    consumer_close(&tail->consumer);
    arena_free(tail->arena);
}

static void extend(struct tail *tail, struct followed_topic *topic, int32_t count) {
    while (topic->count < count) {
        topic->partitions =
            arena_extend(tail->arena, topic->partitions, (size_t)topic->count, sizeof *topic->partitions);
        topic->partitions[topic->count++] = (struct followed){RD_KAFKA_OFFSET_BEGINNING, -1};
    }
}

void tail_restore(struct tail *tail, struct position_reader *reader) {
    for (struct read_position position; position_next(reader, &position);) {
        for (size_t i = 0; i < tail->consumer.topic_count && position.partition >= 0; i++) {
            if (strcmp(tail->names[i], position.topic) != 0) continue;
            extend(tail, &tail->topics[i], position.partition + 1);
            tail->topics[i].partitions[position.partition].next = position.next;
        }
    }
}

void tail_rewind(struct tail *tail, size_t topic) {
    tail->topics[topic] = (struct followed_topic){0};
}

void tail_save(const struct tail *tail, struct buffer *out) {
    for (size_t i = 0; i < tail->consumer.topic_count; i++) {
        for (int32_t id = 0; id < tail->topics[i].count; id++)
            position_save(out, &(struct read_position){.topic = tail->names[i],
                                                       .partition = id,
                                                       .next = tail->topics[i].partitions[id].next});
    }
}

void tail_skip_before(struct tail *tail, event_time time) {
    tail->skip_before = time;
}

int64_t tail_remaining(const struct tail *tail) {
    int64_t remaining = 0;
    for (const struct followed_topic *topic = tail->topics; topic < tail->topics + tail->consumer.topic_count;
         topic++) {
        for (int32_t id = 0; id < topic->started; id++)
            remaining +=
                time_max(0, topic->partitions[id].first_end - time_max(0, topic->partitions[id].next));
    }
    return remaining;
}

/* Skipping only saves work, so if the broker cannot say, all is read. */
static void skip(const struct tail *tail, size_t index, int32_t first) {
    enum { TIMEOUT_MS = 10000 };
    const struct followed_topic *topic = &tail->topics[index];
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(topic->count);
    for (int32_t id = first; id < topic->count; id++)
        rd_kafka_topic_partition_list_add(list, tail->names[index], id)->offset =
            tail->skip_before / MILLISECOND;
    bool answered = list->cnt && !rd_kafka_offsets_for_times(tail->consumer.client.handle, list, TIMEOUT_MS);
    for (int i = 0; answered && i < list->cnt; i++) {
        struct followed *partition = &topic->partitions[list->elems[i].partition];
        int64_t offset = list->elems[i].offset >= 0 ? list->elems[i].offset : partition->first_end;
        if (!list->elems[i].err && offset >= 0) partition->next = offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
}

static void observe(struct tail *tail, size_t index, const struct topic_sighting *seen) {
    struct followed_topic *topic = &tail->topics[index];
    bool missing = seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (seen->error && seen->error != topic->error) {
        log_write(tail->log, LOG_WARNING, "topic %s %s: %s", tail->names[index],
                  missing ? "counts as empty until it exists" : "cannot be read",
                  rd_kafka_err2str(seen->error));
    }
    topic->error = seen->error;
    topic->seen |= !seen->error || missing;
    extend(tail, topic, seen->partition_count);
    for (int32_t id = 0; id < seen->partition_count; id++) {
        if (topic->partitions[id].first_end < 0) topic->partitions[id].first_end = seen->ends[id];
    }
    if (tail->skip_before > 0) skip(tail, index, topic->started);
    for (; topic->started < seen->partition_count; topic->started++) {
        rd_kafka_consume_start_queue(tail->consumer.topics[index], topic->started,
                                     topic->partitions[topic->started].next, tail->consumer.queue);
    }
}

/* False unless the message is a record. */
static bool take(struct tail *tail, const rd_kafka_message_t *message, struct tail_record *record) {
    size_t index = consumer_topic_of(&tail->consumer, message);
    struct followed *partition =
        index < tail->consumer.topic_count && message->partition < tail->topics[index].count
            ? &tail->topics[index].partitions[message->partition]
            : NULL;
    if (partition && !message->err) {
        partition->next = message->offset + 1;
        *record = (struct tail_record){index,
                                       message->partition,
                                       message->offset,
                                       {message->key, message->key_len},
                                       {message->payload, message->len},
                                       message};
        return true;
    }
    if (partition && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        partition->next = message->offset;
    } else if (partition && consumer_lost_offset(message)) {
        log_write(tail->log, LOG_ERROR,
                  "%s[%d] no longer has offset %" PRId64 "; reading goes on from the earliest that is left",
                  tail->names[index], message->partition, partition->next);
        tail->gaps++;
        rd_kafka_consume_stop(message->rkt, message->partition);
        rd_kafka_consume_start_queue(message->rkt, message->partition,
                                     partition->next = RD_KAFKA_OFFSET_BEGINNING, tail->consumer.queue);
    } else {
        log_limited(tail->log, &tail->errors, "kafka: %s", rd_kafka_message_errstr(message));
    }
    return false;
}

bool tail_next(struct tail *tail, struct tail_record *record) {
    for (;;) {
        if (tail->message) rd_kafka_message_destroy(tail->message);
        if (!consumer_read(&tail->consumer, &tail->message, 1)) break;
        if (take(tail, tail->message, record)) return true;
    }
    tail->message = NULL;
    const struct sighting *sighting = probe_take(tail->consumer.probe);
    for (size_t i = 0; sighting && i < tail->consumer.topic_count; i++)
        observe(tail, i, &sighting->topics[i]);
    return false;
}

uint64_t tail_take_gaps(struct tail *tail) {
    uint64_t gaps = tail->gaps;
    tail->gaps = 0;
    return gaps;
}

bool tail_lacks(const struct tail *tail, size_t topic) {
    rd_kafka_resp_err_t error = tail->topics[topic].error;
    return error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

int tail_fd(const struct tail *tail) {
    return tail->consumer.wake_fd;
}

bool tail_caught_up(const struct tail *tail) {
    for (const struct followed_topic *topic = tail->topics; topic < tail->topics + tail->consumer.topic_count;
         topic++) {
        for (int32_t id = 0; id < topic->started; id++) {
            if (topic->partitions[id].first_end < 0 ||
                topic->partitions[id].next < topic->partitions[id].first_end)
                return false;
        }
        if (!topic->seen) return false;
    }
    return true;
}
