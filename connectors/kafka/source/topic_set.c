#include "connectors/kafka/source/topic_set.h"

static struct topic *add_topic(struct topic_set *set, const struct input_topic *input) {
    set->topics = arena_extend(set->reader.arena, set->topics, set->count, sizeof *set->topics);
    set->topics[set->count] = (struct topic){.input = input,
                                             .number = consumer_topic_count(set->reader.consumer),
                                             .while_away = timeline_from(set->reader.watermark)};
    if (!input_is_pattern(input)) consumer_add_topic(set->reader.consumer, input->name);
    return &set->topics[set->count++];
}

static struct topic *find_topic(const struct topic_set *set, const char *name) {
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->topics[i].input->name, name) == 0) return &set->topics[i];
    }
    return NULL;
}

/* The pattern that found the input. */
static struct topic *finder_of(const struct topic_set *set, const struct input_topic *input) {
    struct topic *finder = set->topics;
    while (finder->input->pattern != input->pattern) finder++;
    return finder;
}

/* NULL unless a pattern matches it. One that the pattern's first look did not find is new, and so is read
 * from its start. */
static struct topic *add_found(struct topic_set *set, const char *name) {
    const struct input_topic *input =
        input_found(set->reader.arena, set->settings->topics, set->settings->topic_count, name);
    if (!input) return NULL;
    struct topic *topic = add_topic(set, input);
    topic->seen = finder_of(set, input)->seen;
    return topic;
}

static bool restore(struct topic_set *set, struct error *err) {
    struct position_reader reader = {.checkpoint = set->settings->common->restored, .part = "topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        struct topic *topic = find_topic(set, position.topic);
        if (!topic) topic = add_found(set, position.topic);
        if (topic) topic_restore(topic, &set->reader, &position);
    }
    return !reader.wire.failed || checkpoint_unreadable(reader.checkpoint, reader.part, err);
}

static bool is_found_by_pattern(const void *context, const char *name) {
    const struct kafka_source_settings *settings = context;
    const struct input_topic *input = input_for(settings->topics, settings->topic_count, name);
    return input && input->pattern;
}

static bool connect_consumer(struct topic_set *set, const struct clock *clock, struct error *err) {
    const struct kafka_source_settings *settings = set->settings;
    struct reader *reader = &set->reader;
    size_t count = set->count - set->pattern_count;
    struct topic *topics = set->topics + set->pattern_count;
    const char **names = arena_alloc(reader->arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = topics[i].input->name;
    struct meter **up = arena_alloc(reader->arena, (settings->topic_count + 1) * sizeof(struct meter *));
    for (size_t i = 0; i < settings->topic_count && !reader->index; i++)
        up[i] = source_up_meter(reader->meters, settings->topics[i].stream);
    struct metadata_settings poller = {settings->properties,
                                       reader->log,
                                       names,
                                       count,
                                       reader->index,
                                       reader->count,
                                       clock,
                                       up,
                                       set->pattern_count ? is_found_by_pattern : NULL,
                                       settings};
    return consumer_connect(reader->consumer, &poller, err);
}

bool topic_set_open(struct topic_set *set, const struct kafka_source_settings *settings,
                    const struct stage *stage, struct error *err) {
    *set = (struct topic_set){.settings = settings,
                              .reader = {arena_new(),
                                         consumer_new(settings->common->log, &settings->common->counts->gaps),
                                         settings->common->log, stage_index(stage), stage_parallelism(stage),
                                         settings->common->floor, stage_meters(stage)}};
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (settings->topics[i].pattern) add_topic(set, &settings->topics[i]);
    }
    set->pattern_count = set->count;
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (!settings->topics[i].pattern) add_topic(set, &settings->topics[i]);
    }
    return restore(set, err) && connect_consumer(set, stage_clock(stage), err);
}

void topic_set_close(struct topic_set *set) {
    consumer_free(set->reader.consumer);
    arena_free(set->reader.arena);
}

/* NULL if the poller has nothing new. */
static const struct snapshot *take_snapshot(struct topic_set *set) {
    struct reader *reader = &set->reader;
    const struct snapshot *snapshot = consumer_take_snapshot(reader->consumer);
    if (!snapshot) return NULL;
    for (size_t i = 0; i < snapshot->topic_count; i++) {
        if (i == consumer_topic_count(reader->consumer)) {
            struct topic *found = add_found(set, snapshot->topics[i].name);
            INVARIANT(found);
        }
    }
    for (size_t i = 0; i < snapshot->topic_count; i++) {
        struct topic *topic = &set->topics[set->pattern_count + i];
        topic_extend(topic, reader, &snapshot->topics[i]);
        if (topic->input->pattern) finder_of(set, topic->input)->has_found = true;
    }
    for (struct topic *finder = set->topics; finder < set->topics + set->pattern_count; finder++) {
        struct topic_snapshot seen = {.error = finder->has_found ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                                 : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART};
        topic_extend(finder, reader, &seen);
    }
    consumer_observe(reader->consumer, snapshot);
    return snapshot;
}

void topic_set_observe(struct topic_set *set) {
    const struct snapshot *taken = take_snapshot(set);
    if (!taken) return;
    struct snapshot snapshot = *taken;
    snapshot.continuous &= !set->was_interrupted;
    set->was_interrupted = false;
    bool some_exist = false;
    for (size_t i = 0; i < snapshot.topic_count; i++) some_exist |= snapshot.topics[i].partition_count > 0;
    for (size_t i = 0; i < set->count; i++) topic_observe(&set->topics[i], &snapshot, some_exist);
}

void topic_set_observe_paused(struct topic_set *set) {
    const struct snapshot *snapshot = take_snapshot(set);
    if (snapshot) set->was_interrupted |= !snapshot->continuous;
}

struct topic *topic_set_topic_of(struct topic_set *set, const rd_kafka_message_t *message) {
    size_t index = set->pattern_count + consumer_topic_of(set->reader.consumer, message);
    return index < set->count ? &set->topics[index] : NULL;
}
