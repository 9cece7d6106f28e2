/* Threads that decode a source task's messages while other tasks are idle, as they are when one partition has
 * most of the traffic. The task takes its messages in slices from the front, and the threads prepare slices
 * from the back, so the task waits for one slice at most. It alone checks the time of each event and routes
 * it, in order.
 *
 * The file source decodes ahead with the same emitter_prepare(), but needs no threads: any of its tasks can
 * take any chunk of a file and route it too. A Kafka partition's offset and watermark belong to one task.
 *
 * The pool belongs to one task, and has up to three threads. They start when they are first wanted. */
#ifndef WEIR_CONNECTORS_KAFKA_SOURCE_DECODE_POOL_H
#define WEIR_CONNECTORS_KAFKA_SOURCE_DECODE_POOL_H

#include <librdkafka/rdkafka.h>

#include "connectors/source/emitter.h"

enum { SLICE_MESSAGES = 128, SLICES = 8 };

/* Copies values to `lines`, each with a line feed after it, until that has `bytes` or more. Returns how many
 * messages it has come to. The copy has padding, and as lines of one text the values are parsed faster. */
size_t copy_values(struct buffer *lines, rd_kafka_message_t *const *messages, size_t count, size_t bytes);

/* The message's value, which `line` leads to. Moves that on to the next. */
static inline struct text next_value(const char **line, const rd_kafka_message_t *message) {
    struct text value = {message->payload ? *line : NULL, message->len};
    if (value.data) *line += value.size + 1;
    return value;
}

struct slice {
    struct buffer lines;    /* From copy_values(). */
    struct buffer prepared; /* From emitter_prepare(), for each message. */
};

struct decode_pool;

struct decode_pool *decode_pool_new(const struct source_settings *settings, struct stage *stage);
/* Accepts NULL. */
void decode_pool_free(struct decode_pool *pool);
/* Not while a slice is on offer. */
void decode_pool_use_lookup(struct decode_pool *pool, uint64_t lookup);

/* Lets up to `wanted` threads work on SLICES full slices. Each message has a stream, whose values are JSON as
 * they are. Both lists are borrowed until decode_pool_claim() has been called for each slice, in order. */
void decode_pool_offer(struct decode_pool *pool, rd_kafka_message_t *const *messages,
                       const struct stream *const *streams, size_t wanted);
/* NULL if no thread has begun it, and now none will. It lasts until the next offer. */
const struct slice *decode_pool_claim(struct decode_pool *pool, size_t index);

#endif
