/* Follows whole topics from their start, record by record, with no notion of event time: for control messages
 * and the rows of tables. A topic that does not exist counts as empty. A tail belongs to one thread at a
 * time. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_TAIL_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_TAIL_H

#include "base/report/meters.h"
#include "connectors/kafka/consumer/positions.h"

/* Borrowed until the next. The value's data is NULL in a tombstone. */
struct tail_record {
    size_t topic;
    int32_t partition;
    int64_t offset;
    struct text key, value;
    const rd_kafka_message_t *message;
};

struct tail_settings {
    const struct properties *properties;
    const struct log *log;
    const char *const *topics;
    size_t topic_count;
    event_time skip_before;  /* Records whose Kafka timestamp is earlier are left out. Zero for none. */
    _Atomic uint64_t *gaps;  /* NULL, or counts the times that records may have been lost. */
    struct meter *const *up; /* As for a poller. */
};

enum topic_access { TOPIC_READABLE, TOPIC_MISSING, TOPIC_REFUSED };

struct tail;

/* Borrows what the settings point to. */
struct tail *tail_open(const struct tail_settings *settings, struct error *err);
/* Accepts NULL. */
void tail_close(struct tail *tail);
/* Before the first record. */
void tail_restore(struct tail *tail, struct position_reader *reader);
/* The topic is read from its start again, and has not caught up until it has reached its present end. */
void tail_rewind(struct tail *tail, size_t topic);
/* About how many it has yet to return before it has caught up. */
int64_t tail_remaining(const struct tail *tail);
void tail_save(const struct tail *tail, struct buffer *out);
/* False if there is none for now. Then tail_fd() becomes readable when there may be one. */
bool tail_next(struct tail *tail, struct tail_record *record);
/* Whether the topic has been found to be made anew since the last call. Its next record is of the new one. */
bool tail_take_replacement(struct tail *tail, size_t topic);
/* By the brokers' last answers. */
enum topic_access tail_access(const struct tail *tail, size_t topic);
int tail_fd(const struct tail *tail);
/* Whether it has returned all that the topics held when it first reached the cluster. */
bool tail_caught_up(const struct tail *tail);
bool tail_topic_caught_up(const struct tail *tail, size_t topic);

#endif
