/* Hands Kafka records to an emitter: out of a schema registry's framing, and with their key, headers and
 * time, for the streams that ask for these. A deserializer belongs to one task. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_DESERIALIZER_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_DESERIALIZER_H

#include <librdkafka/rdkafka.h>

#include "connectors/source/emitter.h"

/* How soon a record that waits for its schema is to be offered again. */
#define SCHEMA_POLL (5 * MILLISECOND)

/* The payload of a value that has no framing. */
static inline struct payload plain_payload(const struct stream *stream, struct text value) {
    return (struct payload){.format = stream_format(stream),
                            .schema = stream->parse,
                            .bytes = value.data ? text_trim(text_without_bom(value)) : text_of("")};
}

struct deserializer;

struct deserializer *deserializer_new(struct emitter *emitter, const struct source_settings *settings,
                                      const struct stage *stage);
/* Accepts NULL. */
void deserializer_free(struct deserializer *deserializer);
/* `value` is a padded copy of the message's, and has no data for a tombstone. `prepared` is as for
 * emitter_take(). False if a schema has yet to come from the registry: then nothing has been done, and the
 * record is to be offered again. */
bool deserialize(struct deserializer *deserializer, struct partition *partition,
                 const rd_kafka_message_t *message, struct text value, const struct event *prepared);

#endif
