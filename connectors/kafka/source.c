#include "connectors/kafka/source.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "connectors/kafka/topic.h"

enum { MESSAGES_PER_TURN = 1024 };

/* How soon a task looks again when it depends on the progress of the others. */
static const event_time FOLLOW_INTERVAL = 10 * MILLISECOND;

struct source {
    const struct kafka_source_settings *settings;
    struct stage *stage;
    struct intake *intake;
    struct kafka_client client;
    struct reader reader;
    struct topic *topics;
    struct probe *probe;
    int wake_fd;

    struct log_limit errors;
};

static void close_source(void *self) {
    struct source *source = self;
    probe_stop(source->probe);
    for (size_t i = 0; i < source->settings->topic_count; i++) topic_close(&source->topics[i]);
    if (source->reader.queue) rd_kafka_queue_destroy(source->reader.queue);
    kafka_client_close(&source->client);
    if (source->wake_fd >= 0) close(source->wake_fd);
    intake_free(source->intake);
    arena_free(source->reader.arena);
}

static bool connect_source(struct source *source, struct error *err) {
    /* librdkafka sleeps for a second when its queue is full, so the queue holds more than a second's reading.
     */
    static const struct property defaults[] = {{"fetch.wait.max.ms", "50"},
                                               {"queued.min.messages", "1000000"},
                                               {"queued.max.messages.kbytes", "131072"},
                                               {"fetch.error.backoff.ms", "100"},
                                               {NULL, NULL}};
    static const struct property required[] = {{"enable.partition.eof", "true"},
                                               {"auto.offset.reset", "error"},
                                               {"enable.auto.commit", "false"},
                                               {"enable.auto.offset.store", "false"},
                                               {NULL, NULL}};
    const struct kafka_source_settings *settings = source->settings;
    struct kafka_role role = {RD_KAFKA_CONSUMER, defaults, settings->properties, required, NULL};
    if (source->wake_fd < 0) return error_from_errno(err, "setting up Kafka");
    if (!kafka_client_open(&source->client, &role, source->reader.log, err)) return false;
    source->reader.queue = rd_kafka_queue_new(source->client.handle);
    rd_kafka_queue_io_event_enable(source->reader.queue, source->wake_fd, &(eventfd_t){1}, sizeof(eventfd_t));

    const char **names = arena_alloc(source->reader.arena, settings->topic_count * sizeof *names);
    for (size_t i = 0; i < settings->topic_count; i++) {
        names[i] = settings->topics[i].name;
        source->topics[i] =
            (struct topic){.input = &settings->topics[i],
                           .handle = rd_kafka_topic_new(source->client.handle, names[i], NULL),
                           .while_away = timeline_from(TIME_MIN)};
    }
    struct probe_settings probe = {source->client.handle, names,
                                   settings->topic_count, source->reader.index,
                                   source->reader.count,  stage_clock(source->stage)};
    source->probe = probe_start(&probe, source->wake_fd, err);
    return source->probe != NULL;
}

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    const struct kafka_source_settings *settings = argument;
    struct arena *arena = arena_new();
    struct source *source = arena_alloc(arena, sizeof *source);
    *source = (struct source){.settings = settings,
                              .stage = stage,
                              .intake = intake_new(settings->intake, stage),
                              .reader = {arena, NULL, settings->intake->log, stage_index(stage),
                                         stage_parallelism(stage), TIME_MIN},
                              .topics = arena_alloc(arena, settings->topic_count * sizeof *source->topics),
                              .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (connect_source(source, err)) return source;
    close_source(source);
    return NULL;
}

static void take_error(struct source *source, struct topic *topic, struct topic_partition *partition,
                       const rd_kafka_message_t *message) {
    const char *name = topic->input->name;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        partition->next =
            message->offset; /* Markers of transactions lie between the last record and the end. */
    } else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
               message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
        log_write(source->reader.log, LOG_ERROR,
                  "%s[%d] no longer has offset %" PRId64
                  ": retention has overtaken it, or the topic was made anew; events may be lost, and reading "
                  "goes on from the earliest that is left",
                  name, partition->id, partition->next);
        topic_restart(topic, &source->reader, partition, RD_KAFKA_OFFSET_BEGINNING);
    } else {
        log_limited(source->reader.log, &source->errors, "reading %s[%d]: %s", name, partition->id,
                    rd_kafka_message_errstr(message));
    }
}

static void take_record(struct source *source, struct topic_partition *partition,
                        const rd_kafka_message_t *message) {
    if (message->offset < partition->next) return;
    partition->next = message->offset + 1;
    partition->newer_bytes += message->len;
    if (!message->payload) {
        source->settings->intake->counts->tombstones++;
        return;
    }
    struct origin origin = {&partition->partition, (uint64_t)message->offset, (uint64_t)message->offset};
    struct text text = text_trim(text_without_bom((struct text){message->payload, message->len}));
    if (stream_format(partition->partition.stream, NULL) == FORMAT_TEXT) {
        intake_line(source->intake, &origin, text);
    } else {
        intake_json(source->intake, &origin, text, false);
    }
}

static void take_message(struct source *source, const rd_kafka_message_t *message) {
    struct topic *topic = source->topics, *end = topic + source->settings->topic_count;
    while (topic < end && topic->handle != message->rkt) topic++;
    bool ours = topic < end && message->partition >= 0 && message->partition < topic->partition_count &&
                topic->by_id[message->partition];
    if (!ours) {
        if (message->err)
            log_limited(source->reader.log, &source->errors, "kafka: %s", rd_kafka_message_errstr(message));
    } else if (message->err) {
        take_error(source, topic, topic->by_id[message->partition], message);
    } else {
        take_record(source, topic->by_id[message->partition], message);
    }
}

static void observe(struct source *source, const struct sighting *sighting) {
    size_t count = source->settings->topic_count;
    bool some_exist = false;
    for (size_t i = 0; i < count; i++) some_exist |= sighting->topics[i].partition_count > 0;
    for (size_t i = 0; i < count; i++)
        topic_observe(&source->topics[i], &source->reader, sighting, &sighting->topics[i], some_exist);
    rd_kafka_poll(source->client.handle, 0);
}

/* A task with no partition follows the others, so that it holds nothing back and can still take a new one. */
static void move_time(struct source *source, struct pause *pause) {
    event_time own = TIME_MAX;
    for (size_t i = 0; i < source->settings->topic_count; i++)
        own = time_min(own, topic_watermark(&source->topics[i]));
    event_time job = stage_share_progress(source->stage, own);
    event_time watermark = own == TIME_MAX ? job : own;
    if (watermark != TIME_MAX) source->reader.watermark = time_max(source->reader.watermark, watermark);
    stage_watermark(source->stage, source->reader.watermark);
    for (size_t i = 0; i < source->settings->topic_count; i++)
        topic_pace(&source->topics[i], &source->reader, job);
    if (own > time_add(job, 10 * SECOND)) pause->longest = time_min(pause->longest, FOLLOW_INTERVAL);
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    if (stage_stopping(source->stage)) {
        stage_end(source->stage, (struct ending){.stopped = true});
        return false;
    }
    eventfd_t ignored = 0;
    eventfd_read(source->wake_fd, &ignored);
    rd_kafka_message_t *messages[MESSAGES_PER_TURN];
    ssize_t count = rd_kafka_consume_batch_queue(source->reader.queue, 0, messages, MESSAGES_PER_TURN);
    intake_begin(source->intake);
    for (ssize_t i = 0; i < count; i++) {
        take_message(source, messages[i]);
        rd_kafka_message_destroy(messages[i]);
    }
    const struct sighting *sighting = probe_take(source->probe);
    if (sighting) observe(source, sighting);
    move_time(source, pause);
    pause->fd = source->wake_fd;
    return count > 0;
}

const struct operator_type kafka_source = {.open = open_source, .close = close_source, .work = work};
