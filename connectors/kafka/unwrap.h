/* Hands Kafka records to an intake: out of a schema registry's framing, and with their key, headers and time,
 * for the streams that ask for these. An unwrapper belongs to one task. */
#ifndef WEIR_CONNECTORS_KAFKA_UNWRAP_H
#define WEIR_CONNECTORS_KAFKA_UNWRAP_H

#include <librdkafka/rdkafka.h>

#include "connectors/source/intake.h"

/* How soon a record that waits for its schema is to be offered again. */
#define SCHEMA_POLL (5 * MILLISECOND)

static inline struct origin message_origin(struct partition *partition, const rd_kafka_message_t *message,
                                           struct text value) {
    return (struct origin){partition, (uint64_t)message->offset, (uint64_t)message->offset, value};
}

struct unwrapper;

struct unwrapper *unwrapper_new(struct intake *intake, const struct log *log, const struct stage *stage);
/* Accepts NULL. */
void unwrapper_free(struct unwrapper *unwrapper);
/* `value` is the message's, or a padded copy. False if a schema has yet to come from the registry: then
 * nothing has been done, and the record is to be offered again. */
bool unwrap(struct unwrapper *unwrapper, struct partition *partition, const rd_kafka_message_t *message,
            struct text value, bool padded);

#endif
