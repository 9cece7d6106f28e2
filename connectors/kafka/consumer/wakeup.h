/* Keeps a consumer with a short queue fetching, before librdkafka 2.2. When its queue is full, librdkafka's
 * thread for a broker sleeps for a second, however soon there is room again. Any request to that broker wakes
 * it. So whenever a part of the queue has been read, each broker is asked for an offset, and no one waits for
 * the answer. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_WAKEUP_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_WAKEUP_H

#include <librdkafka/rdkafka.h>

/* Starts zeroed. */
struct waker {
    struct leader *leaders;
    size_t count, capacity;
    size_t messages, bytes; /* Read since the last wake-up. */
};

void waker_fini(struct waker *waker);
/* After each read from the queue. The messages' topics must outlast the waker's use. */
void waker_note_read(struct waker *waker, rd_kafka_t *handle, rd_kafka_message_t *const *messages,
                     size_t count);

#endif
