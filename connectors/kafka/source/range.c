#include "connectors/kafka/source/range.h"

#include "base/memory/arena.h"
#include "connectors/format/json.h"
#include "connectors/kafka/consumer/tail.h"
#include "connectors/kafka/source/deserializer.h"

enum { RECORDS_PER_POLL = 1024 };
static const event_time PATIENCE = 30 * SECOND;

#define KAFKA_SILENT                                                                                         \
    "Kafka has given nothing for 30 s; check bootstrap.servers, and the right to read the topics"

struct known_topic {
    const struct input_topic *input;
    struct partition *partitions;
    size_t count;
};

struct source {
    const struct kafka_range_settings *settings;
    struct arena *arena;
    struct stage *stage;
    struct emitter *emitter;
    struct deserializer *deserializer;
    struct tail *tail;
    struct known_topic *topics;
    size_t topic_count;
    struct tail_record record;
    struct buffer padded; /* Its value. */
    bool is_waiting;      /* The record waits for its schema. */
    event_time heard_at, shown_at;
};

static void close_source(void *self) {
    struct source *source = self;
    if (source->settings->progress) fputs("\r\033[K", source->settings->progress);
    tail_close(source->tail);
    deserializer_free(source->deserializer);
    emitter_free(source->emitter);
    buffer_fini(&source->padded);
    arena_free(source->arena);
}

static void add_topic(struct source *source, const struct input_topic *input) {
    source->topics = arena_extend(source->arena, source->topics, source->topic_count, sizeof *source->topics);
    source->topics[source->topic_count++].input = input;
}

static bool find_topics(struct source *source, struct error *err) {
    const struct kafka_source_settings *settings = &source->settings->source;
    struct kafka_client client;
    struct kafka_role role = {.type = RD_KAFKA_CONSUMER, .chosen = settings->properties};
    if (!kafka_client_open(&client, &role, settings->common->log, err)) return false;
    const struct rd_kafka_metadata *list = NULL;
    bool answered = !rd_kafka_metadata(client.handle, 1, NULL, &list, (int)(PATIENCE / MILLISECOND));
    size_t named = source->topic_count;
    for (int i = 0; answered && i < list->topic_cnt; i++) {
        const struct input_topic *input =
            input_found(source->arena, settings->topics, settings->topic_count, list->topics[i].topic);
        if (input) add_topic(source, input);
    }
    if (answered) rd_kafka_metadata_destroy(list);
    if (answered && source->topic_count == named)
        log_write(settings->common->log, LOG_WARNING, "no topic matches a `topic_pattern`");
    kafka_client_close(&client);
    return answered || error_set(err, KAFKA_SILENT);
}

/* An hour that autumn repeats can be read only from before it starts. */
static event_time first_wanted(const struct kafka_source_settings *settings) {
    const event_time from = settings->common->from, lead = 3 * HOUR;
    if (from <= lead) return 0;
    for (size_t i = 0; i < settings->topic_count; i++) {
        struct zone *zone = settings->topics[i].stream->time_style.zone;
        if (time_local_seconds(zone, from) - time_local_seconds(zone, from - lead) < lead / SECOND)
            return from - lead;
    }
    return from - MINUTE;
}

static bool open_tail(struct source *source, struct error *err) {
    const struct kafka_source_settings *settings = &source->settings->source;
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (!settings->topics[i].pattern) add_topic(source, &settings->topics[i]);
    }
    if (source->topic_count < settings->topic_count && !find_topics(source, err)) return false;
    const char **names = arena_alloc(source->arena, source->topic_count * sizeof *names);
    for (size_t i = 0; i < source->topic_count; i++) names[i] = source->topics[i].input->name;
    struct tail_settings tail = {.properties = settings->properties,
                                 .log = settings->common->log,
                                 .topics = names,
                                 .topic_count = source->topic_count,
                                 .skip_before = first_wanted(settings),
                                 .gaps = &settings->common->counts->gaps};
    source->tail = tail_open(&tail, err);
    return source->tail != NULL;
}

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    const struct kafka_source_settings *settings = argument;
    struct arena *arena = arena_new();
    struct source *source = arena_alloc(arena, sizeof *source);
    struct emitter *emitter = emitter_new(settings->common, stage);
    *source = (struct source){.settings = argument,
                              .arena = arena,
                              .stage = stage,
                              .emitter = emitter,
                              .deserializer = deserializer_new(emitter, settings->common, stage)};
    if (!open_tail(source, err)) {
        close_source(source);
        return NULL;
    }
    source->heard_at = clock_steady(stage_clock(stage));
    return source;
}

/* False if there is no record to take for now. */
static bool take_next(struct source *source) {
    const struct tail_record *record = &source->record;
    if (!source->is_waiting && (tail_caught_up(source->tail) || !tail_next(source->tail, &source->record)))
        return false;
    struct known_topic *known = &source->topics[record->topic];

    for (; known->count <= (size_t)record->partition; known->count++) {
        known->partitions =
            arena_extend(source->arena, known->partitions, known->count, sizeof *known->partitions);
        known->partitions[known->count] =
            input_partition(source->arena, known->input, (uint32_t)known->count, TIME_MIN);
    }
    struct text value = record->value;
    if (value.data)
        value.data = memcpy(buffer_room(&source->padded, value.size + JSON_PADDING), value.data, value.size);
    source->is_waiting = !deserialize(source->deserializer, &known->partitions[record->partition],
                                      record->message, value, NULL);
    return !source->is_waiting;
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    size_t count = 0;
    emitter_begin(source->emitter);
    while (count < RECORDS_PER_POLL && take_next(source)) count++;
    event_time now = clock_steady(stage_clock(source->stage));
    if (count) source->heard_at = now;
    if (!source->is_waiting && tail_caught_up(source->tail)) {
        stage_end(source->stage, emitter_ending(source->emitter, source->settings->drain));
    } else if (now - source->heard_at > PATIENCE) {
        stage_fail(source->stage, source->is_waiting
                                      ? &(struct error){"the schema registry has given nothing for 30 s"}
                                      : &(struct error){KAFKA_SILENT});
    } else if (source->settings->progress && now - source->shown_at > SECOND / 5) {
        source->shown_at = now;
        fprintf(source->settings->progress, "\r\033[K%lld records left to read",
                (long long)tail_remaining(source->tail));
    }
    *pause =
        source->is_waiting ? (struct pause){-1, SCHEMA_POLL} : (struct pause){tail_fd(source->tail), SECOND};
    return count == RECORDS_PER_POLL;
}

const struct operator_type kafka_range_source = {.open = open_source, .close = close_source, .work = work};
