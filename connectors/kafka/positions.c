#include "connectors/kafka/positions.h"

enum { PARTITIONS_MAX = 1 << 20, FINAL_COMMIT_MS = 1000 };

void position_save(struct buffer *out, const struct read_position *position) {
    const int64_t numbers[] = {position->partition,          position->next,      position->landmark.offset,
                               position->landmark.timestamp, position->watermark, position->newest};
    wire_put_string(out, position->topic);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) wire_put_signed(out, numbers[i]);
}

bool position_next(struct position_reader *reader, struct read_position *position) {
    while (!wire_has_more(&reader->wire)) {
        if (reader->wire.failed ||
            !checkpoint_next(reader->checkpoint, reader->part, &reader->cursor, &reader->wire))
            return false;
    }
    const char *topic = wire_get_string(&reader->wire);
    int64_t numbers[6];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) numbers[i] = wire_get_signed(&reader->wire);
    *position = (struct read_position){topic,      (int32_t)numbers[0], numbers[1], {numbers[2], numbers[3]},
                                       numbers[4], numbers[5]};
    return wire_expect(&reader->wire, numbers[0] >= -1 && numbers[0] < PARTITIONS_MAX);
}

bool committer_open(struct kafka_client *committer, const struct properties *properties,
                    const struct log *log, struct error *err) {
    static const struct property defaults[] = {{"group.id", "weir"}, {NULL, NULL}};
    return kafka_client_open(
        committer,
        &(struct kafka_role){.type = RD_KAFKA_CONSUMER, .defaults = defaults, .chosen = properties}, log,
        err);
}

static void ignore_result(rd_kafka_t *handle, rd_kafka_resp_err_t failure,
                          rd_kafka_topic_partition_list_t *offsets, void *context) {
    (void)handle;
    (void)failure;
    (void)offsets;
    (void)context;
}

void committer_commit(struct kafka_client *committer, const struct checkpoint *checkpoint) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(16);
    struct position_reader reader = {.checkpoint = checkpoint, .part = "topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        if (position.partition >= 0 && position.next >= 0)
            rd_kafka_topic_partition_list_add(offsets, position.topic, position.partition)->offset =
                position.next;
    }
    rd_kafka_queue_t *results = rd_kafka_queue_new(committer->handle);
    if (offsets->cnt && !rd_kafka_commit_queue(committer->handle, offsets, results, ignore_result, NULL) &&
        checkpoint->is_final)
        rd_kafka_queue_poll_callback(results, FINAL_COMMIT_MS);
    rd_kafka_queue_destroy(results);
    rd_kafka_poll(committer->handle, 0);
    rd_kafka_topic_partition_list_destroy(offsets);
}
