/* Keeps a consumer with a short queue fetching, before librdkafka 2.2. When its queue is full, librdkafka's
 * thread for a broker sleeps for a second, however soon there is room again. Any request to that broker wakes
 * it. So whenever a part of the queue has been read, each broker is asked for an offset, and no one waits for
 * the answer. */
#ifndef WEIR_CONNECTORS_KAFKA_NUDGE_H
#define WEIR_CONNECTORS_KAFKA_NUDGE_H

#include <librdkafka/rdkafka.h>

/* Starts zeroed. */
struct nudger {
    struct leader *leaders;
    size_t count, capacity;
    size_t messages, bytes; /* Read since the last nudge. */
};

void nudger_fini(struct nudger *nudger);
/* After each read from the queue. The messages' topics must outlast the nudger's use. */
void nudger_note(struct nudger *nudger, rd_kafka_t *handle, rd_kafka_message_t *const *messages,
                 size_t count);

#endif
