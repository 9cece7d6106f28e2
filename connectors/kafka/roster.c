#include "connectors/kafka/roster.h"

static struct topic *add_topic(struct roster *roster, const struct input_topic *input) {
    roster->topics =
        arena_extend(roster->reader.arena, roster->topics, roster->count, sizeof *roster->topics);
    roster->topics[roster->count] = (struct topic){.input = input,
                                                   .number = consumer_topic_count(roster->reader.consumer),
                                                   .while_away = timeline_from(roster->reader.watermark)};
    if (!input_is_pattern(input)) consumer_add_topic(roster->reader.consumer, input->name);
    return &roster->topics[roster->count++];
}

static struct topic *find_topic(const struct roster *roster, const char *name) {
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->topics[i].input->name, name) == 0) return &roster->topics[i];
    }
    return NULL;
}

/* The pattern that found the input. */
static struct topic *finder_of(const struct roster *roster, const struct input_topic *input) {
    struct topic *finder = roster->topics;
    while (finder->input->pattern != input->pattern) finder++;
    return finder;
}

/* NULL unless a pattern matches it. One that the pattern's first look did not find is new, and so is read
 * from its start. */
static struct topic *add_found(struct roster *roster, const char *name) {
    const struct input_topic *input =
        input_found(roster->reader.arena, roster->settings->topics, roster->settings->topic_count, name);
    if (!input) return NULL;
    struct topic *topic = add_topic(roster, input);
    topic->seen = finder_of(roster, input)->seen;
    return topic;
}

static bool restore(struct roster *roster, struct error *err) {
    struct position_reader reader = {.checkpoint = roster->settings->intake->restored, .part = "topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        struct topic *topic = find_topic(roster, position.topic);
        if (!topic) topic = add_found(roster, position.topic);
        if (topic) topic_restore(topic, &roster->reader, &position);
    }
    return !reader.wire.failed || checkpoint_unreadable(reader.checkpoint, reader.part, err);
}

static bool is_found_by_pattern(const void *context, const char *name) {
    const struct kafka_source_settings *settings = context;
    const struct input_topic *input = input_for(settings->topics, settings->topic_count, name);
    return input && input->pattern;
}

static bool connect_roster(struct roster *roster, const struct clock *clock, struct error *err) {
    const struct kafka_source_settings *settings = roster->settings;
    struct reader *reader = &roster->reader;
    size_t count = roster->count - roster->pattern_count;
    struct topic *topics = roster->topics + roster->pattern_count;
    const char **names = arena_alloc(reader->arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = topics[i].input->name;
    struct meter **up = arena_alloc(reader->arena, (settings->topic_count + 1) * sizeof(struct meter *));
    for (size_t i = 0; i < settings->topic_count && !reader->index; i++)
        up[i] = source_up_meter(reader->meters, settings->topics[i].stream);
    struct probe_settings probe = {settings->properties,
                                   reader->log,
                                   names,
                                   count,
                                   reader->index,
                                   reader->count,
                                   clock,
                                   up,
                                   roster->pattern_count ? is_found_by_pattern : NULL,
                                   settings};
    return consumer_connect(reader->consumer, &probe, err);
}

bool roster_open(struct roster *roster, const struct kafka_source_settings *settings,
                 const struct stage *stage, struct error *err) {
    *roster = (struct roster){.settings = settings,
                              .reader = {arena_new(),
                                         consumer_new(settings->intake->log, &settings->intake->counts->gaps),
                                         settings->intake->log, stage_index(stage), stage_parallelism(stage),
                                         settings->intake->floor, stage_meters(stage)}};
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (settings->topics[i].pattern) add_topic(roster, &settings->topics[i]);
    }
    roster->pattern_count = roster->count;
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (!settings->topics[i].pattern) add_topic(roster, &settings->topics[i]);
    }
    return restore(roster, err) && connect_roster(roster, stage_clock(stage), err);
}

void roster_close(struct roster *roster) {
    consumer_free(roster->reader.consumer);
    arena_free(roster->reader.arena);
}

/* NULL if the probe has nothing new. */
static const struct sighting *take_sighting(struct roster *roster) {
    struct reader *reader = &roster->reader;
    const struct sighting *sighting = consumer_take_sighting(reader->consumer);
    if (!sighting) return NULL;
    for (size_t i = 0; i < sighting->topic_count; i++) {
        if (i == consumer_topic_count(reader->consumer)) {
            struct topic *found = add_found(roster, sighting->topics[i].name);
            INVARIANT(found);
        }
    }
    for (size_t i = 0; i < sighting->topic_count; i++) {
        struct topic *topic = &roster->topics[roster->pattern_count + i];
        topic_extend(topic, reader, &sighting->topics[i]);
        if (topic->input->pattern) finder_of(roster, topic->input)->has_found = true;
    }
    for (struct topic *finder = roster->topics; finder < roster->topics + roster->pattern_count; finder++) {
        struct topic_sighting seen = {.error = finder->has_found ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                                 : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART};
        topic_extend(finder, reader, &seen);
    }
    consumer_observe(reader->consumer, sighting);
    return sighting;
}

void roster_observe(struct roster *roster) {
    const struct sighting *taken = take_sighting(roster);
    if (!taken) return;
    struct sighting sighting = *taken;
    sighting.continuous &= !roster->lost_sight;
    roster->lost_sight = false;
    bool some_exist = false;
    for (size_t i = 0; i < sighting.topic_count; i++) some_exist |= sighting.topics[i].partition_count > 0;
    for (size_t i = 0; i < roster->count; i++) topic_observe(&roster->topics[i], &sighting, some_exist);
}

void roster_glance(struct roster *roster) {
    const struct sighting *sighting = take_sighting(roster);
    if (sighting) roster->lost_sight |= !sighting->continuous;
}

struct topic *roster_topic_of(struct roster *roster, const rd_kafka_message_t *message) {
    size_t index = roster->pattern_count + consumer_topic_of(roster->reader.consumer, message);
    return index < roster->count ? &roster->topics[index] : NULL;
}
