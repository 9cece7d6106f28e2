#include "connectors/kafka/consumer/wakeup.h"

#include <stdlib.h>

#include "base/memory/alloc.h"

/* Each is well below what fills the queue. */
enum { MESSAGES_BETWEEN = 8192, BYTES_BETWEEN = 8 << 20 };

/* A broker, and the last partition that came from it. */
struct leader {
    int32_t broker, partition;
    const rd_kafka_topic_t *topic;
};

void waker_fini(struct waker *waker) {
    free(waker->leaders);
}

static void note_leader(struct waker *waker, const rd_kafka_message_t *message) {
    int32_t broker = rd_kafka_message_broker_id(message);
    size_t index = 0;
    while (index < waker->count && waker->leaders[index].broker != broker) index++;
    waker->leaders = alloc_reserve(waker->leaders, &waker->capacity, index + 1, sizeof *waker->leaders);
    waker->leaders[index] = (struct leader){broker, message->partition, message->rkt};
    waker->count += index == waker->count;
}

/* One request each, since a partition with no leader would keep a whole list from being sent. */
static void wake_brokers(const struct waker *waker, rd_kafka_t *handle) {
    for (const struct leader *leader = waker->leaders; leader < waker->leaders + waker->count; leader++) {
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(leader->topic), leader->partition)
            ->offset = RD_KAFKA_OFFSET_END;
        rd_kafka_offsets_for_times(handle, list, 0);
        rd_kafka_topic_partition_list_destroy(list);
    }
}

void waker_note_read(struct waker *waker, rd_kafka_t *handle, rd_kafka_message_t *const *messages,
                     size_t count) {
    waker->messages += count;
    const rd_kafka_message_t *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = messages[i];
        if (message->err) continue;
        if (!last || message->partition != last->partition || message->rkt != last->rkt)
            note_leader(waker, message);
        waker->bytes += message->len;
        last = message;
    }
    if (waker->messages < MESSAGES_BETWEEN && waker->bytes < BYTES_BETWEEN) return;
    waker->messages = waker->bytes = 0;
    wake_brokers(waker, handle);
}
