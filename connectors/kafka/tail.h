/* Follows whole topics from their start, record by record, with no notion of event time: for control messages
 * and the rows of tables. A topic that does not exist counts as empty. A tail belongs to one thread at a
 * time. */
#ifndef WEIR_CONNECTORS_KAFKA_TAIL_H
#define WEIR_CONNECTORS_KAFKA_TAIL_H

#include "connectors/kafka/positions.h"

/* Borrowed until the next. The value's data is NULL in a tombstone. */
struct tail_record {
    size_t topic;
    int32_t partition;
    int64_t offset;
    struct text key, value;
    const rd_kafka_message_t *message;
};

struct tail;

/* Borrows its arguments. */
struct tail *tail_open(const struct properties *properties, const char *const *topics, size_t count,
                       const struct log *log, struct error *err);
/* Accepts NULL. */
void tail_close(struct tail *tail);
/* Before the first record. */
void tail_restore(struct tail *tail, struct position_reader *reader);
/* After that: the topic is read from its start all the same. */
void tail_rewind(struct tail *tail, size_t topic);
/* Before the first record: leaves out those whose Kafka timestamp is earlier. */
void tail_skip_before(struct tail *tail, event_time time);
/* About how many it has yet to return before it has caught up. */
int64_t tail_remaining(const struct tail *tail);
void tail_save(const struct tail *tail, struct buffer *out);
/* False if there is none for now. Then tail_fd() becomes readable when there may be one. */
bool tail_next(struct tail *tail, struct tail_record *record);
/* How often, since the last call, a partition no longer had the offset to read. */
uint64_t tail_take_gaps(struct tail *tail);
/* Whether the brokers' last answer was that the topic does not exist, or cannot be read. */
bool tail_lacks(const struct tail *tail, size_t topic);
int tail_fd(const struct tail *tail);
/* Whether it has returned all that the topics held when it first reached the cluster. */
bool tail_caught_up(const struct tail *tail);

#endif
