/* The topics that one source task reads: those that are named, and those that patterns have found. */
#ifndef WEIR_CONNECTORS_KAFKA_ROSTER_H
#define WEIR_CONNECTORS_KAFKA_ROSTER_H

#include "connectors/kafka/topic.h"

/* It must not move while it is open. */
struct roster {
    const struct kafka_source_settings *settings;
    struct reader reader;
    /* First one for each pattern, which holds time as a missing topic does until it has found some. Then the
     * consumer's, in its order. */
    struct topic *topics;
    size_t count, pattern_count;
    bool lost_sight; /* In a sighting that was only glanced at. */
};

/* Close it even if this fails. */
bool roster_open(struct roster *roster, const struct kafka_source_settings *settings,
                 const struct stage *stage, struct error *err);
void roster_close(struct roster *roster);
/* Takes the probe's sighting, if it has a new one: starts what is new, and lets time pass on what is quiet.
 */
void roster_observe(struct roster *roster);
/* The same while nothing is read: time does not pass. */
void roster_glance(struct roster *roster);
/* NULL if the message has none. */
struct topic *roster_topic_of(struct roster *roster, const rd_kafka_message_t *message);

#endif
