#include "connectors/kafka/consumer/tail.h"

#include "base/memory/arena.h"
#include "connectors/kafka/consumer/consumer.h"

enum { MESSAGES_PER_READ = 256 };

struct followed {
    struct assignment *assignment;
    int64_t goal; /* The end at which it has caught up, or -1 until that is known. */
};

struct followed_topic {
    struct followed *partitions;
    int32_t count, existing; /* Restored partitions may be more than exist. */
    bool seen;
    rd_kafka_resp_err_t error;
};

struct tail {
    struct arena *arena;
    struct tail_settings settings;
    struct consumer *consumer;
    struct followed_topic *topics;
    _Atomic uint64_t uncounted_gaps;
    /* Those before `taken` have been looked at. All are destroyed before the next read. */
    rd_kafka_message_t *messages[MESSAGES_PER_READ];
    size_t taken, count;
};

struct tail *tail_open(const struct tail_settings *settings, struct error *err) {
    struct arena *arena = arena_new();
    struct tail *tail = arena_alloc(arena, sizeof *tail);
    *tail = (struct tail){
        .arena = arena,
        .settings = *settings,
        .consumer = consumer_new(settings->log, settings->gaps ? settings->gaps : &tail->uncounted_gaps),
        .topics = arena_alloc(arena, settings->topic_count * sizeof *tail->topics)};
    for (size_t i = 0; i < settings->topic_count; i++)
        consumer_add_topic(tail->consumer, settings->topics[i]);
    struct metadata_settings poller = {.properties = settings->properties,
                                       .log = settings->log,
                                       .topics = settings->topics,
                                       .topic_count = settings->topic_count,
                                       .reader_count = 1,
                                       .clock = clock_system(),
                                       .up = settings->up};
    if (consumer_connect(tail->consumer, &poller, err)) return tail;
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
    arena_free(tail->arena);
}

static void extend(struct tail *tail, size_t index, int32_t count) {
    for (struct followed_topic *topic = &tail->topics[index]; topic->count < count; topic->count++) {
        topic->partitions =
            arena_extend(tail->arena, topic->partitions, (size_t)topic->count, sizeof *topic->partitions);
        topic->partitions[topic->count] =
            (struct followed){consumer_assign(tail->consumer, index, topic->count), -1};
    }
}

void tail_restore(struct tail *tail, struct position_reader *reader) {
    for (struct read_position position; position_next(reader, &position);) {
        for (size_t i = 0; i < tail->settings.topic_count && position.partition >= 0; i++) {
            if (strcmp(tail->settings.topics[i], position.topic) != 0) continue;
            extend(tail, i, position.partition + 1);
            assignment_seek(tail->topics[i].partitions[position.partition].assignment, &position.cursor);
        }
    }
}

void tail_rewind(struct tail *tail, size_t topic) {
    struct cursor start = cursor_at(OFFSET_EARLIEST);
    for (int32_t id = 0; id < tail->topics[topic].count; id++) {
        assignment_seek(tail->topics[topic].partitions[id].assignment, &start);
        tail->topics[topic].partitions[id].goal = -1;
    }
}

void tail_save(const struct tail *tail, struct buffer *out) {
    for (size_t i = 0; i < tail->settings.topic_count; i++) {
        for (int32_t id = 0; id < tail->topics[i].count; id++)
            position_save(out, &(struct read_position){
                                   .topic = tail->settings.topics[i],
                                   .partition = id,
                                   .cursor = *assignment_cursor(tail->topics[i].partitions[id].assignment)});
    }
}

int64_t tail_remaining(const struct tail *tail) {
    int64_t remaining = 0;
    for (const struct followed_topic *topic = tail->topics; topic < tail->topics + tail->settings.topic_count;
         topic++) {
        for (const struct followed *own = topic->partitions; own < topic->partitions + topic->existing; own++)
            remaining += time_max(0, own->goal - time_max(0, assignment_cursor(own->assignment)->next));
    }
    return remaining;
}

/* Skipping only saves work, so if the broker cannot say, all is read. */
static void skip(const struct tail *tail, size_t index, const struct topic_snapshot *seen) {
    const struct followed_topic *topic = &tail->topics[index];
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(topic->count);
    for (int32_t id = topic->existing; id < seen->partition_count; id++)
        rd_kafka_topic_partition_list_add(list, seen->name, id)->offset =
            tail->settings.skip_before / MILLISECOND;
    bool answered = list->cnt && consumer_find_times(tail->consumer, list);
    for (int i = 0; answered && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        struct cursor cursor = cursor_at(found->offset >= 0 ? found->offset : seen->ends[found->partition]);
        if (!found->err && cursor.next >= 0)
            assignment_seek(topic->partitions[found->partition].assignment, &cursor);
    }
    rd_kafka_topic_partition_list_destroy(list);
}

static void observe(struct tail *tail, size_t index, const struct topic_snapshot *seen) {
    struct followed_topic *topic = &tail->topics[index];
    bool missing = seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (seen->error && seen->error != topic->error) {
        log_write(tail->settings.log, LOG_WARNING, "topic %s %s: %s", seen->name,
                  missing ? "counts as empty until it exists" : "cannot be read",
                  rd_kafka_err2str(seen->error));
    }
    topic->error = seen->error;
    if (seen->error && !missing) return;
    topic->seen = true;
    extend(tail, index, seen->partition_count);
    if (tail->settings.skip_before > 0) skip(tail, index, seen);
    topic->existing = seen->partition_count;
    for (int32_t id = 0; id < topic->existing; id++) {
        struct followed *own = &topic->partitions[id];
        if (seen->ends[id] >= 0 && (own->goal < 0 || seen->ends[id] < own->goal)) own->goal = seen->ends[id];
        assignment_set_fetching(own->assignment, true);
    }
}

static void take_snapshot(struct tail *tail) {
    const struct snapshot *snapshot = consumer_take_snapshot(tail->consumer);
    if (!snapshot) return;
    for (size_t i = 0; i < tail->settings.topic_count; i++) observe(tail, i, &snapshot->topics[i]);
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
                                       {message->key, message->key_len},
                                       {message->payload, message->len},
                                       message};
        return true;
    }
}

bool tail_take_replacement(struct tail *tail, size_t topic) {
    return consumer_take_replacement(tail->consumer, topic);
}

enum topic_access tail_access(const struct tail *tail, size_t topic) {
    rd_kafka_resp_err_t error = tail->topics[topic].error;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return TOPIC_MISSING;
    return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || consumer_is_refused(tail->consumer, topic)
               ? TOPIC_REFUSED
               : TOPIC_READABLE;
}

int tail_fd(const struct tail *tail) {
    return consumer_fd(tail->consumer);
}

bool tail_topic_caught_up(const struct tail *tail, size_t topic) {
    const struct followed_topic *own = &tail->topics[topic];
    for (const struct followed *one = own->partitions; one < own->partitions + own->existing; one++) {
        if (one->goal < 0 || !cursor_has_reached(assignment_cursor(one->assignment), one->goal)) return false;
    }
    return own->seen;
}

bool tail_caught_up(const struct tail *tail) {
    for (size_t i = 0; i < tail->settings.topic_count; i++) {
        if (!tail_topic_caught_up(tail, i)) return false;
    }
    return true;
}
