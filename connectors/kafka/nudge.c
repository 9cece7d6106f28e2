#include "connectors/kafka/nudge.h"

#include <stdlib.h>

#include "base/memory/alloc.h"

/* Each is well below what fills the queue. */
enum { MESSAGES_BETWEEN = 8192, BYTES_BETWEEN = 8 << 20 };

/* A broker, and the last partition that came from it. */
struct leader {
    int32_t broker, partition;
    const rd_kafka_topic_t *topic;
};

void nudger_fini(struct nudger *nudger) {
    free(nudger->leaders);
}

static void note_leader(struct nudger *nudger, const rd_kafka_message_t *message) {
    int32_t broker = rd_kafka_message_broker_id(message);
    size_t index = 0;
    while (index < nudger->count && nudger->leaders[index].broker != broker) index++;
    nudger->leaders = alloc_reserve(nudger->leaders, &nudger->capacity, index + 1, sizeof *nudger->leaders);
    nudger->leaders[index] = (struct leader){broker, message->partition, message->rkt};
    nudger->count += index == nudger->count;
}

/* One request each, since a partition with no leader would keep a whole list from being sent. */
static void nudge(const struct nudger *nudger, rd_kafka_t *handle) {
    for (const struct leader *leader = nudger->leaders; leader < nudger->leaders + nudger->count; leader++) {
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(leader->topic), leader->partition)
            ->offset = RD_KAFKA_OFFSET_END;
        rd_kafka_offsets_for_times(handle, list, 0);
        rd_kafka_topic_partition_list_destroy(list);
    }
}

void nudger_note(struct nudger *nudger, rd_kafka_t *handle, rd_kafka_message_t *const *messages,
                 size_t count) {
    nudger->messages += count;
    const rd_kafka_message_t *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = messages[i];
        if (message->err) continue;
        if (!last || message->partition != last->partition || message->rkt != last->rkt)
            note_leader(nudger, message);
        nudger->bytes += message->len;
        last = message;
    }
    if (nudger->messages < MESSAGES_BETWEEN && nudger->bytes < BYTES_BETWEEN) return;
    nudger->messages = nudger->bytes = 0;
    nudge(nudger, handle);
}
