#include "connectors/kafka/source/source.h"

#include <stdlib.h>

#include "connectors/kafka/source/decode_pool.h"
#include "connectors/kafka/source/deserializer.h"
#include "connectors/kafka/source/topic_set.h"

enum { MESSAGES_PER_POLL = SLICES * SLICE_MESSAGES, LINES_BYTES = 64 * 1024 };

static const event_time PATIENCE = 30 * SECOND;

struct source {
    const struct kafka_source_settings *settings;
    struct stage *stage;
    struct emitter *emitter;
    struct deserializer *deserializer;
    struct topic_set *topics;
    struct consumer *consumer;
    bool has_news; /* A record has been taken since `heard_at`. */
    event_time heard_at, shown_at;
    /* Those from `taken` on are in hand. Some stay from one poll to the next only while the first waits for
     * its schema. */
    rd_kafka_message_t *messages[MESSAGES_PER_POLL];
    size_t taken, count;
    struct buffer lines;

    struct decode_pool *pool;
    const struct stream *streams[MESSAGES_PER_POLL]; /* Of the messages that they are offered. */
    event_time behind_at;                            /* When it last had a full poll to read. */
    bool is_idle;
};

static void set_idle(struct source *source, bool is_idle) {
    if (is_idle != source->is_idle) source->settings->common->counts->idle_tasks += is_idle ? 1 : -1;
    source->is_idle = is_idle;
}

static void close_source(void *self) {
    struct source *source = self;
    set_idle(source, false);
    decode_pool_free(source->pool);
    while (source->taken < source->count) rd_kafka_message_destroy(source->messages[source->taken++]);
    topic_set_close(source->topics);
    if (source->settings->progress) fputs("\r\033[K", source->settings->progress);
    deserializer_free(source->deserializer);
    emitter_free(source->emitter);
    buffer_fini(&source->lines);
    free(source);
}

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    const struct kafka_source_settings *settings = argument;
    struct source *source = alloc_bytes(sizeof *source);
    struct emitter *emitter = emitter_new(settings->common, stage);
    *source = (struct source){.settings = settings,
                              .stage = stage,
                              .emitter = emitter,
                              .deserializer = deserializer_new(emitter, settings->common, stage),
                              .pool = decode_pool_new(settings->common, stage),
                              .behind_at = TIME_MIN,
                              .heard_at = clock_steady(stage_clock(stage))};
    if ((source->topics = topic_set_open(settings, stage, &source->consumer, err))) return source;
    close_source(source);
    return NULL;
}

/* Takes the first message in hand, and is false if it has to wait for its schema. `prepared` may be NULL. */
static bool take_message(struct source *source, struct text value, const struct event *prepared) {
    const rd_kafka_message_t *message = source->messages[source->taken];
    if (!consumer_accept(source->consumer, message)) return true;
    struct topic_partition *partition = topic_set_find(source->topics, message);
    if (!deserialize(source->deserializer, &partition->partition, message, value, prepared)) return false;
    assignment_advance(partition->assignment, message,
                       source->taken + 1 < source->count ? source->messages[source->taken + 1] : NULL);
    partition->newer_bytes += message->len;
    source->has_news = true;
    return true;
}

/* Takes and destroys the messages in hand up to `end`, and is false if one has to wait. `line` leads to the
 * copies of their values, and `prepared` may be NULL. */
static bool take_copied(struct source *source, size_t end, const char *line, const char *prepared) {
    for (; source->taken < end; source->taken++) {
        rd_kafka_message_t *message = source->messages[source->taken];
        if (!take_message(source, next_value(&line, message), prepared ? next_prepared(&prepared) : NULL))
            return false;
        rd_kafka_message_destroy(message);
    }
    return true;
}

static bool take_alone(struct source *source, size_t end) {
    bool ok = true;
    while (ok && source->taken < end) {
        size_t count =
            copy_values(&source->lines, source->messages + source->taken, end - source->taken, LINES_BYTES);
        emitter_expect(source->emitter, buffer_text(&source->lines));
        ok = take_copied(source, source->taken + count, source->lines.data, NULL);
        emitter_expect(source->emitter, text_of(""));
    }
    return ok;
}

/* False unless the value of each message is to be read as JSON, just as it is. Then none has to wait. */
static bool list_plain_streams(struct source *source) {
    for (size_t i = 0; i < source->count; i++) {
        const struct topic_partition *own = topic_set_find(source->topics, source->messages[i]);
        const struct stream *stream = source->streams[i] = own ? own->partition.stream : NULL;
        if (!stream || stream->registry || stream->metadata || stream_format(stream)->split) return false;
    }
    return true;
}

/* A task that is behind has as many decoding threads as other tasks are idle. False if a message has to wait.
 */
static bool take_polled(struct source *source) {
    event_time now = clock_steady(stage_clock(source->stage));
    bool is_behind = source->count - source->taken == MESSAGES_PER_POLL;
    if (is_behind) source->behind_at = now;
    set_idle(source, now > time_add(source->behind_at, SECOND));
    uint32_t idle_tasks = source->settings->common->counts->idle_tasks;
    if (!is_behind || !idle_tasks || !list_plain_streams(source)) return take_alone(source, source->count);

    decode_pool_offer(source->pool, source->messages, source->streams, idle_tasks);
    for (size_t i = 0; i < SLICES; i++) {
        const struct slice *slice = decode_pool_claim(source->pool, i);
        size_t end = source->taken + SLICE_MESSAGES;
        bool ok = slice ? take_copied(source, end, slice->lines.data, slice->prepared.data)
                        : take_alone(source, end);
        INVARIANT(ok);
    }
    return true;
}

static void end_if_caught_up(struct source *source, bool is_waiting, struct pause *pause) {
    event_time now = clock_steady(stage_clock(source->stage));
    if (source->has_news) source->heard_at = now;
    source->has_news = false;
    pause->longest = time_min(pause->longest, SECOND);
    if (consumer_caught_up(source->consumer)) {
        stage_end(source->stage, emitter_ending(source->emitter, source->settings->drain));
    } else if (now - source->heard_at > PATIENCE) {
        stage_fail(source->stage,
                   is_waiting ? &(struct error){"the schema registry has given nothing for 30 s"}
                              : &(struct error){"Kafka has given nothing for 30 s; check bootstrap.servers, "
                                                "and the right to read the topics"});
    } else if (source->settings->progress && now - source->shown_at > SECOND / 5) {
        source->shown_at = now;
        fprintf(source->settings->progress, "\r\033[K%lld records left to read",
                (long long)consumer_remaining(source->consumer));
    }
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    if (emitter_is_paused(source->emitter)) {
        topic_set_observe(source->topics, false);
        topic_set_update_meters(source->topics);
        pause->longest = time_min(pause->longest, SECOND);
        return false;
    }
    if (source->taken == source->count) {
        source->taken = 0;
        source->count = consumer_read(source->consumer, source->messages, MESSAGES_PER_POLL);
    }
    emitter_begin(source->emitter);
    bool is_waiting = !take_polled(source);
    topic_set_observe(source->topics, true);
    if (source->settings->common->live) {
        topic_set_move_time(source->topics, emitter_plan(source->emitter), !is_waiting, pause);
        topic_set_update_meters(source->topics);
    } else {
        end_if_caught_up(source, is_waiting, pause);
    }
    if (is_waiting) {
        pause->longest = time_min(pause->longest, SCHEMA_POLL);
        return false;
    }
    pause->fd = consumer_fd(source->consumer);
    return source->count > 0;
}

static void on_command(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct source *source = self;
    const struct source_command *command = copy->event;
    decode_pool_use_lookup(source->pool, command->plan);
    emitter_obey(source->emitter, command);
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct source *source = self;
    topic_set_save(source->topics, checkpoint);
    emitter_barrier(source->emitter, checkpoint);
}

static const struct subscription subscriptions[] = {{&source_command_type, DELIVER_EACH, on_command}, {0}};

const struct operator_type kafka_source = {.open = open_source,
                                           .close = close_source,
                                           .subscriptions = subscriptions,
                                           .barrier = save,
                                           .work = work};
