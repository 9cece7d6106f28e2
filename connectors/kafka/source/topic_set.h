/* The topics that one source task reads, by name or by pattern: which partitions it has, how far each has
 * come, and so its watermark. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_SET_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_SET_H

#include "connectors/kafka/consumer/consumer.h"
#include "connectors/kafka/source/source.h"

struct topic_partition {
    struct partition partition;
    /* The bytes that still wait downstream for the other partitions, counted in two generations. */
    uint64_t older_bytes, newer_bytes;
    event_time older_until;
    struct assignment *assignment;
};

/* Adds its topics to a consumer, which it has restored and connected, and which lasts as long as it does. */
struct topic_set *topic_set_open(const struct kafka_source_settings *settings, struct stage *stage,
                                 struct consumer **consumer, struct error *err);
/* Accepts NULL. */
void topic_set_close(struct topic_set *set);
/* That of a message, or NULL. */
struct topic_partition *topic_set_find(const struct topic_set *set, const rd_kafka_message_t *message);
/* Takes the cluster's metadata, if there is news, and assigns the new partitions. If it `is_reading` without
 * bounds, time passes on the quiet ones. */
void topic_set_observe(struct topic_set *set, bool is_reading);
/* Sends the task's watermark. If it `may_pace`, it stops fetching the partitions that are far ahead of the
 * job's watermark, and resumes them as that nears. */
void topic_set_move_time(struct topic_set *set, const struct source_plan *plan, bool may_pace,
                         struct pause *pause);
void topic_set_update_meters(struct topic_set *set);
void topic_set_save(const struct topic_set *set, struct checkpoint *checkpoint);

#endif
