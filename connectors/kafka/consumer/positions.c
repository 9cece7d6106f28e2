#include "connectors/kafka/consumer/positions.h"

enum { PARTITIONS_MAX = 1 << 20, FINAL_COMMIT_MS = 1000 };

void position_save(struct buffer *out, const struct read_position *position) {
    wire_put_string(out, position->topic);
    wire_put_signed(out, position->partition);
    wire_put_signed(out, position->cursor.next);
    cursor_save_landmarks(&position->cursor, out);
    wire_put_signed(out, position->watermark);
    wire_put_signed(out, position->newest);
}

/* Format 2 has only the last record, with the offset -1 if there is none, and zeros for a control or table
 * topic. */
static void load_last_record(struct cursor *cursor, struct wire *wire) {
    int64_t offset = wire_get_signed(wire), timestamp = wire_get_signed(wire);
    if (offset >= 0 && offset < cursor->next && (offset || timestamp))
        cursor_set_last_record(cursor, offset, timestamp);
}

bool position_next(struct position_reader *reader, struct read_position *position) {
    while (!wire_has_more(&reader->wire)) {
        if (reader->wire.failed ||
            !checkpoint_next(reader->checkpoint, reader->part, &reader->cursor, &reader->wire))
            return false;
    }
    struct wire *wire = &reader->wire;
    position->topic = wire_get_string(wire);
    int64_t partition = wire_get_signed(wire);
    position->partition = (int32_t)partition;
    position->cursor = cursor_at(wire_get_signed(wire));
    (reader->checkpoint->format > 2 ? cursor_load_landmarks : load_last_record)(&position->cursor, wire);
    position->watermark = wire_get_signed(wire);
    position->newest = wire_get_signed(wire);
    return wire_expect(wire, partition >= -1 && partition < PARTITIONS_MAX);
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
        if (position.partition >= 0 && position.cursor.next >= 0)
            rd_kafka_topic_partition_list_add(offsets, position.topic, position.partition)->offset =
                position.cursor.next;
    }
    rd_kafka_queue_t *results = rd_kafka_queue_new(committer->handle);
    if (offsets->cnt && !rd_kafka_commit_queue(committer->handle, offsets, results, ignore_result, NULL) &&
        checkpoint->is_final)
        rd_kafka_queue_poll_callback(results, FINAL_COMMIT_MS);
    rd_kafka_queue_destroy(results);
    rd_kafka_poll(committer->handle, 0);
    rd_kafka_topic_partition_list_destroy(offsets);
}
