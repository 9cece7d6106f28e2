/* The topics that one source task reads: those that are named, and those that patterns have found. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_SET_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_TOPIC_SET_H

#include "connectors/kafka/source/topic.h"

/* It must not move while it is open. */
struct topic_set {
    const struct kafka_source_settings *settings;
    struct reader reader;
    /* First one for each pattern, which holds time as a missing topic does until it has found some. Then the
     * consumer's, in its order. */
    struct topic *topics;
    size_t count, pattern_count;
    bool was_interrupted; /* In a snapshot that came while nothing was read. */
};

/* Close it even if this fails. */
bool topic_set_open(struct topic_set *set, const struct kafka_source_settings *settings,
                    const struct stage *stage, struct error *err);
void topic_set_close(struct topic_set *set);
/* Takes the poller's snapshot, if it has a new one: starts what is new, and lets time pass on what is quiet.
 */
void topic_set_observe(struct topic_set *set);
/* The same while nothing is read: time does not pass. */
void topic_set_observe_paused(struct topic_set *set);
/* NULL if the message has none. */
struct topic *topic_set_topic_of(struct topic_set *set, const rd_kafka_message_t *message);

#endif
