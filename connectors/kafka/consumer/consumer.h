/* Reads chosen partitions with no consumer group, and gives each of their records once, even if a log is cut
 * short or a topic is made anew. A poller watches the topics. A consumer belongs to one thread at a time. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_CONSUMER_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_CONSUMER_H

#include "connectors/kafka/consumer/cursor.h"
#include "connectors/kafka/consumer/metadata.h"

enum topic_access { TOPIC_READABLE, TOPIC_MISSING, TOPIC_REFUSED };

struct consumer;
/* A partition that the consumer reads. It lasts as long as the consumer. */
struct assignment;

/* Copies the settings. `gaps` is NULL, or counts the times that records may have been lost. */
struct consumer *consumer_new(const struct metadata_settings *settings, _Atomic uint64_t *gaps);
/* All messages must have been destroyed. Accepts NULL. */
void consumer_free(struct consumer *consumer);
/* Topics are numbered from 0, in the order that the poller has them. Borrows the name. */
void consumer_add_topic(struct consumer *consumer, const char *name);
size_t consumer_topic_count(const struct consumer *consumer);
/* Finds it, or assigns it. Nothing is fetched until it is asked for. */
struct assignment *consumer_assign(struct consumer *consumer, size_t topic, int32_t partition);
/* One more than the greatest that is assigned. */
int32_t consumer_partition_count(const struct consumer *consumer, size_t topic);
/* Comes before all that follows. */
bool consumer_connect(struct consumer *consumer, struct error *err);

/* Readable when there may be a message or a snapshot. */
int consumer_fd(const struct consumer *consumer);
/* As metadata_poller_take(). The caller assigns the partitions that are new, and then calls
 * consumer_observe(). */
const struct snapshot *consumer_take_snapshot(struct consumer *consumer);
void consumer_observe(struct consumer *consumer, const struct snapshot *snapshot);
/* In between, for a caller that reads whole topics to their ends: fetches every partition, the new ones from
 * the first record stamped `from` or later if that is above zero. A topic that does not exist counts as
 * empty. */
void consumer_fetch_all(struct consumer *consumer, const struct snapshot *snapshot, event_time from);
/* About how many records are left before the ends that the topics had when they were first seen. */
int64_t consumer_remaining(const struct consumer *consumer);
/* Whether it has reached those ends, in one topic or in all. */
bool consumer_topic_caught_up(const struct consumer *consumer, size_t topic);
bool consumer_caught_up(const struct consumer *consumer);
/* The topic is read from its start again, and has not caught up until it has reached its present end. */
void consumer_rewind(struct consumer *consumer, size_t topic);

/* Returns at once, with the number of messages. The caller must destroy them all before the next call. */
size_t consumer_read(struct consumer *consumer, rd_kafka_message_t **messages, size_t most);
/* The number of the message's topic, or their count if it has none. */
size_t consumer_topic_of(struct consumer *consumer, const rd_kafka_message_t *message);
/* Every message goes through here, in order. NULL unless it is a record that has not been read before. That
 * may be offered again, until assignment_advance() is called for it. */
struct assignment *consumer_accept(struct consumer *consumer, const rd_kafka_message_t *message);
/* Whether a partition of the topic has been found to have a new log since the last call. */
bool consumer_take_replacement(struct consumer *consumer, size_t topic);
/* By the brokers' last answers. The right to describe a topic is not enough. */
enum topic_access consumer_access(const struct consumer *consumer, size_t topic);

/* `following` is the next message that was read, or NULL. */
void assignment_advance(struct assignment *assignment, const rd_kafka_message_t *message,
                        const rd_kafka_message_t *following);
void assignment_set_fetching(struct assignment *assignment, bool is_wanted);
/* Replaces the position, which at first is the earliest offset. */
void assignment_seek(struct assignment *assignment, const struct cursor *cursor);
/* The same for the first record that is stamped `time` or later, or else the log's end. The cursor is at
 * OFFSET_LATEST until the broker has told where that is. */
void assignment_seek_time(struct assignment *assignment, event_time time);
const struct cursor *assignment_cursor(const struct assignment *assignment);
/* Where the log ended at the last snapshot, or -1 if that is not known. */
int64_t assignment_end(const struct assignment *assignment);
/* Whether its topic exists, but no longer has the partition. */
bool assignment_is_gone(const struct assignment *assignment);

#endif
