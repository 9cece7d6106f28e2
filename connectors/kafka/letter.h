/* A parcel on its way to a topic. It lives until the broker has acknowledged it, and in checkpoints
 * meanwhile. */
#ifndef WEIR_CONNECTORS_KAFKA_LETTER_H
#define WEIR_CONNECTORS_KAFKA_LETTER_H

#include <glib.h>

#include "connectors/kafka/sink.h"
#include "connectors/parcel.h"
#include "streams/checkpoint/checkpoint.h"

struct letter {
    GList link;      /* Its data is the letter. */
    uint64_t sealed; /* For exactly-once delivery, the first checkpoint that held it; otherwise 0. */
    size_t key_size, body_size, essential;
    char bytes[];
};

/* A sink's undelivered letters, oldest first. Starts zeroed. */
struct letters {
    GQueue all;
    size_t bytes;
    unsigned batch_shrinks; /* How often a broker has found a batch too large. */
    char batch_size[16];
};

struct letter *letters_add(struct letters *letters, const struct parcel *parcel);
void letters_remove(struct letters *letters, struct letter *letter);
void letters_fini(struct letters *letters);
void letters_save(const struct letters *letters, const char *sink, struct checkpoint *checkpoint);
bool letters_load(struct letters *letters, const char *sink, const struct checkpoint *checkpoint,
                  struct error *err);

rd_kafka_resp_err_t letter_produce(struct letter *letter, rd_kafka_t *producer, const char *topic);
/* For one that the topic finds too large: cuts it down to what is essential. If that has been done, it is
 * dropped and counted, and the result is false. */
bool letters_shorten(struct letters *letters, struct letter *letter,
                     const struct kafka_sink_settings *settings, struct log_limit *limit);

/* A broker refuses a batch whole, so its refusal is the letter's own fault only if that was alone in it.
 * Otherwise a new producer with smaller batches has to try. */
bool letter_was_alone(const struct letters *letters, const struct letter *letter);
/* The last of a producer's required properties. Its name is NULL while batches need no limit. */
struct property letters_batch_size(struct letters *letters);

/* The defaults of both kinds of sink. */
extern const struct property producer_defaults[];
/* How long a sink goes on trying when the job stops. */
#define STOP_PATIENCE (10 * SECOND)

#endif
