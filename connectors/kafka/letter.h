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

/* The defaults of both kinds of sink. */
extern const struct property producer_defaults[];
/* How long a sink goes on trying when the job stops. */
#define STOP_PATIENCE (10 * SECOND)

#endif
