#include "connectors/kafka/source/decode_pool.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>

#include "connectors/format/json.h"
#include "connectors/kafka/source/deserializer.h"

/* With more, the task could not route as fast as they decode. */
enum { THREADS_MAX = 3 };
enum { MESSAGES_AHEAD = 8, PREFETCHED_BYTES_MAX = 512, KEPT_BYTES_MAX = 1 << 20 };

struct decode_thread {
    struct decode_pool *pool;
    struct emitter *emitter;
    pthread_t handle;
};

struct decode_pool {
    struct decode_thread threads[THREADS_MAX];
    size_t started;
    rd_kafka_message_t *const *messages;
    const struct stream *const *streams;
    struct slice slices[SLICES];

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t offered, finished;
    size_t front, back; /* The slices between them are nobody's yet. */
    bool is_finished[SLICES];
    bool is_closing;
};

size_t copy_values(struct buffer *lines, rd_kafka_message_t *const *messages, size_t count, size_t bytes) {
    size_t at = 0;
    for (lines->size = 0; at < count && lines->size < bytes; at++) {
        if (at + MESSAGES_AHEAD < count)
            prefetch_lines(messages[at + MESSAGES_AHEAD]->payload,
                           MIN(messages[at + MESSAGES_AHEAD]->len, PREFETCHED_BYTES_MAX));
        if (!messages[at]->payload) continue;
        buffer_add(lines, messages[at]->payload, messages[at]->len);
        buffer_add_char(lines, '\n');
    }
    buffer_room(lines, JSON_PADDING);
    return at;
}

static void prepare(const struct decode_thread *thread, size_t index) {
    struct slice *slice = &thread->pool->slices[index];
    rd_kafka_message_t *const *messages = thread->pool->messages + index * SLICE_MESSAGES;
    const struct stream *const *streams = thread->pool->streams + index * SLICE_MESSAGES;
    copy_values(&slice->lines, messages, SLICE_MESSAGES, SIZE_MAX);
    slice->prepared.size = 0;
    emitter_expect(thread->emitter, buffer_text(&slice->lines));
    const char *line = slice->lines.data;
    for (size_t i = 0; i < SLICE_MESSAGES; i++) {
        struct payload payload = plain_payload(streams[i], next_value(&line, messages[i]));
        emitter_prepare(thread->emitter, streams[i], &payload, &slice->prepared);
    }
    emitter_expect(thread->emitter, text_of(""));
}

static void *run_thread(void *self) {
    const struct decode_thread *thread = self;
    struct decode_pool *pool = thread->pool;
    pthread_setname_np(pthread_self(), "kafka helper");
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        if (pool->front == pool->back) {
            pthread_cond_wait(&pool->offered, &pool->lock);
            continue;
        }
        size_t index = --pool->back;
        pthread_mutex_unlock(&pool->lock);
        prepare(thread, index);
        pthread_mutex_lock(&pool->lock);
        pool->is_finished[index] = true;
        pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct decode_pool *decode_pool_new(const struct source_settings *settings, struct stage *stage) {
    struct decode_pool *pool = alloc_bytes(sizeof *pool);
    *pool = (struct decode_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .offered = PTHREAD_COND_INITIALIZER,
                                 .finished = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < THREADS_MAX; i++)
        pool->threads[i] = (struct decode_thread){.pool = pool, .emitter = emitter_new(settings, stage)};
    return pool;
}

static void slice_fini(struct slice *slice) {
    buffer_fini(&slice->lines);
    buffer_fini(&slice->prepared);
    *slice = (struct slice){0};
}

void decode_pool_free(struct decode_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i].handle, NULL);
    for (size_t i = 0; i < THREADS_MAX; i++) emitter_free(pool->threads[i].emitter);
    for (size_t i = 0; i < SLICES; i++) slice_fini(&pool->slices[i]);
    free(pool);
}

void decode_pool_use_lookup(struct decode_pool *pool, uint64_t lookup) {
    for (size_t i = 0; i < THREADS_MAX; i++)
        emitter_obey(pool->threads[i].emitter, &(struct source_command){.plan = lookup});
}

/* A thread that cannot be started leaves its share to the task. */
void decode_pool_offer(struct decode_pool *pool, rd_kafka_message_t *const *messages,
                       const struct stream *const *streams, size_t wanted) {
    wanted = MIN(wanted, THREADS_MAX);
    for (struct decode_thread *next = &pool->threads[pool->started];
         pool->started < wanted && !pthread_create(&next->handle, NULL, run_thread, next); next++)
        pool->started++;
    for (size_t i = 0; i < SLICES; i++) {
        if (pool->slices[i].lines.capacity > KEPT_BYTES_MAX) slice_fini(&pool->slices[i]);
    }
    pthread_mutex_lock(&pool->lock);
    pool->messages = messages;
    pool->streams = streams;
    pool->front = 0;
    pool->back = SLICES;
    memset(pool->is_finished, 0, sizeof pool->is_finished);
    pthread_mutex_unlock(&pool->lock);
    while (wanted--) pthread_cond_signal(&pool->offered);
}

const struct slice *decode_pool_claim(struct decode_pool *pool, size_t index) {
    pthread_mutex_lock(&pool->lock);
    bool is_begun = index >= pool->back;
    pool->front += !is_begun;
    while (is_begun && !pool->is_finished[index]) pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return is_begun ? &pool->slices[index] : NULL;
}
