/* Letters as Kafka's records. */
#ifndef WEIR_CONNECTORS_KAFKA_LETTER_H
#define WEIR_CONNECTORS_KAFKA_LETTER_H

#include "connectors/kafka/sink.h"
#include "connectors/sink/letters.h"

/* Starts zeroed. */
struct batching {
    unsigned shrinks; /* How often a broker has found a batch too large. */
    char size[16];
};

/* One with no body is a tombstone. */
rd_kafka_resp_err_t letter_produce(struct letter *letter, rd_kafka_t *producer, const char *topic);
/* For one that the topic finds too large: cuts it down to what is essential. If that has been done, it is
 * counted as dropped, and the result is false: the caller removes it. */
bool letters_shorten(struct letters *letters, struct letter *letter,
                     const struct kafka_sink_settings *settings, const struct sink_meters *meters,
                     struct log_limit *limit);

/* A broker refuses a batch whole, so its refusal is the letter's own fault only if that was alone in it.
 * Otherwise a new producer with smaller batches has to try. */
bool letter_was_alone(const struct batching *batching, const struct letter *letter);
/* The last of a producer's required properties. Its name is NULL while batches need no limit. */
struct property batching_property(struct batching *batching);

/* The defaults of both kinds of sink. */
extern const struct property producer_defaults[];
/* librdkafka waits for a broker without end, so a silence of this length counts as a failed attempt. */
#define SILENCE_MAX (5 * SECOND)

#endif
