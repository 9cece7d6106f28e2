#include "connectors/kafka/helpers.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>

#include "connectors/format/json.h"
#include "connectors/kafka/unwrap.h"

/* With more, the task could not route as fast as they decode. */
enum { HELPERS_MAX = 3 };
enum { MESSAGES_AHEAD = 8, PREFETCHED_BYTES_MAX = 512, KEPT_BYTES_MAX = 1 << 20 };

struct helper {
    struct helpers *all;
    struct intake *intake;
    pthread_t thread;
};

struct helpers {
    struct helper each[HELPERS_MAX];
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

static void prepare(const struct helper *helper, size_t index) {
    struct slice *slice = &helper->all->slices[index];
    rd_kafka_message_t *const *messages = helper->all->messages + index * SLICE_MESSAGES;
    const struct stream *const *streams = helper->all->streams + index * SLICE_MESSAGES;
    copy_values(&slice->lines, messages, SLICE_MESSAGES, SIZE_MAX);
    slice->prepared.size = 0;
    intake_expect(helper->intake, buffer_text(&slice->lines));
    const char *line = slice->lines.data;
    for (size_t i = 0; i < SLICE_MESSAGES; i++) {
        struct payload payload = plain_payload(streams[i], next_value(&line, messages[i]));
        intake_prepare(helper->intake, streams[i], &payload, &slice->prepared);
    }
    intake_expect(helper->intake, text_of(""));
}

static void *help(void *self) {
    const struct helper *helper = self;
    struct helpers *all = helper->all;
    pthread_setname_np(pthread_self(), "kafka helper");
    pthread_mutex_lock(&all->lock);
    while (!all->is_closing) {
        if (all->front == all->back) {
            pthread_cond_wait(&all->offered, &all->lock);
            continue;
        }
        size_t index = --all->back;
        pthread_mutex_unlock(&all->lock);
        prepare(helper, index);
        pthread_mutex_lock(&all->lock);
        all->is_finished[index] = true;
        pthread_cond_signal(&all->finished);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

struct helpers *helpers_new(const struct intake_settings *settings, struct stage *stage) {
    struct helpers *helpers = alloc_bytes(sizeof *helpers);
    *helpers = (struct helpers){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .offered = PTHREAD_COND_INITIALIZER,
                                .finished = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < HELPERS_MAX; i++)
        helpers->each[i] = (struct helper){.all = helpers, .intake = intake_new(settings, stage)};
    return helpers;
}

static void slice_fini(struct slice *slice) {
    buffer_fini(&slice->lines);
    buffer_fini(&slice->prepared);
    *slice = (struct slice){0};
}

void helpers_free(struct helpers *helpers) {
    if (!helpers) return;
    pthread_mutex_lock(&helpers->lock);
    helpers->is_closing = true;
    pthread_cond_broadcast(&helpers->offered);
    pthread_mutex_unlock(&helpers->lock);
    for (size_t i = 0; i < helpers->started; i++) pthread_join(helpers->each[i].thread, NULL);
    for (size_t i = 0; i < HELPERS_MAX; i++) intake_free(helpers->each[i].intake);
    for (size_t i = 0; i < SLICES; i++) slice_fini(&helpers->slices[i]);
    free(helpers);
}

void helpers_use_lookup(struct helpers *helpers, uint64_t lookup) {
    for (size_t i = 0; i < HELPERS_MAX; i++)
        intake_obey(helpers->each[i].intake, &(struct source_command){.lookup = lookup});
}

/* A thread that cannot be started leaves its share to the task. */
void helpers_offer(struct helpers *helpers, rd_kafka_message_t *const *messages,
                   const struct stream *const *streams, size_t wanted) {
    wanted = MIN(wanted, HELPERS_MAX);
    for (struct helper *next = &helpers->each[helpers->started];
         helpers->started < wanted && !pthread_create(&next->thread, NULL, help, next); next++)
        helpers->started++;
    for (size_t i = 0; i < SLICES; i++) {
        if (helpers->slices[i].lines.capacity > KEPT_BYTES_MAX) slice_fini(&helpers->slices[i]);
    }
    pthread_mutex_lock(&helpers->lock);
    helpers->messages = messages;
    helpers->streams = streams;
    helpers->front = 0;
    helpers->back = SLICES;
    memset(helpers->is_finished, 0, sizeof helpers->is_finished);
    pthread_mutex_unlock(&helpers->lock);
    while (wanted--) pthread_cond_signal(&helpers->offered);
}

const struct slice *helpers_claim(struct helpers *helpers, size_t index) {
    pthread_mutex_lock(&helpers->lock);
    bool is_begun = index >= helpers->back;
    helpers->front += !is_begun;
    while (is_begun && !helpers->is_finished[index]) pthread_cond_wait(&helpers->finished, &helpers->lock);
    pthread_mutex_unlock(&helpers->lock);
    return is_begun ? &helpers->slices[index] : NULL;
}
