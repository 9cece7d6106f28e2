/* Follows whole topics from their start, record by record, with no notion of event time: for control messages
 * and the rows of tables. A topic that does not exist counts as empty. A tail belongs to one thread at a
 * time. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_TAIL_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_TAIL_H

#include "connectors/kafka/consumer/consumer.h"
#include "connectors/kafka/consumer/positions.h"

/* Borrowed until the next. The value's data is NULL in a tombstone. */
struct tail_record {
    size_t topic;
    int32_t partition;
    int64_t offset, timestamp_ms;
    struct text key, value;
};

struct tail_settings {
    const struct properties *properties;
    const struct log *log;
    const char *const *topics;
    size_t topic_count;
    _Atomic uint64_t *gaps;  /* NULL, or counts the times that records may have been lost. */
    struct meter *const *up; /* As for a poller. */
};

struct tail;

/* Borrows what the settings point to. */
struct tail *tail_open(const struct tail_settings *settings, struct error *err);
/* Accepts NULL. */
void tail_close(struct tail *tail);
/* Before the first record. */
void tail_restore(struct tail *tail, struct position_reader *reader);
void tail_save(const struct tail *tail, struct buffer *out);
/* False if there is none for now. Then consumer_fd() becomes readable when there may be one. */
bool tail_next(struct tail *tail, struct tail_record *record);
/* For all but reading: it tells how far the topics have come, and can rewind one. */
struct consumer *tail_consumer(const struct tail *tail);

#endif
