#include "connectors/kafka/source/topic_set.h"

#include "base/memory/arena.h"
#include "connectors/kafka/consumer/positions.h"
#include "connectors/source/progress.h"

enum { AHEAD_BYTES_MAX = 4 * 1024 * 1024 };

struct topic {
    const struct input_topic *input;
    size_t number;                  /* The consumer's, unless it is a pattern. */
    struct topic_partition **by_id; /* NULL where it is another task's. */
    int32_t partition_count, announced_count;
    bool seen;                 /* The cluster has answered about it... */
    bool is_counted;           /* ...and since this start, so that no partition is still unknown. */
    bool has_found;            /* It is a pattern, and the topics that match hold time in its place. */
    rd_kafka_resp_err_t error; /* Why it cannot be read now. */
    rd_kafka_resp_err_t announced_error;
    struct timeline while_away; /* Stands in for the partitions of a topic that does not exist yet. */
    struct partition_meters away_meters; /* The first task's, while it does. */
};

struct topic_set {
    const struct kafka_source_settings *settings;
    struct stage *stage;
    struct arena *arena;
    struct consumer *consumer;
    const struct log *log;
    /* First one for each pattern, which holds time as a missing topic does until it has found some. Then the
     * consumer's, in its order. */
    struct topic *topics;
    size_t count, pattern_count;
    struct source_progress *progress;
    event_time warn_at;
    bool was_interrupted; /* In a snapshot that came while nothing was read. */
    event_time opened_at;
};

/* ---- One topic. */

/* NULL if it is another task's, or gone. */
static struct topic_partition *present(const struct topic *topic, int32_t id) {
    struct topic_partition *partition = topic->by_id[id];
    return partition && !assignment_is_gone(partition->assignment) ? partition : NULL;
}

static void add_partition(struct topic *topic, const struct topic_set *set) {
    const struct input_topic *input = topic->input;
    int32_t id = topic->partition_count++;
    topic->by_id = arena_extend(set->arena, topic->by_id, (size_t)id, sizeof(struct topic_partition *));
    if (partition_reader(input->name, id, stage_parallelism(set->stage)) != stage_index(set->stage)) return;
    struct topic_partition *partition = arena_alloc(set->arena, sizeof *partition);
    partition->partition =
        (struct partition){.stream = input->stream,
                           .number = input_partition_number(input, (uint32_t)id),
                           .label = arena_printf(set->arena, "%s[%d]@", input->name, id),
                           .timeline = timeline_from(progress_floor(set->progress, input->stream))};
    partition->assignment = consumer_assign(set->consumer, topic->number, id);
    if (set->settings->common->live && input->start != TIME_MIN && !topic->seen)
        assignment_seek_time(partition->assignment, input->start);
    partition->older_until = TIME_MIN;
    topic->by_id[id] = partition;
}

/* A partition that the checkpoint lacks was added since, and so is read from its start. */
static void topic_restore(struct topic *topic, const struct topic_set *set,
                          const struct read_position *position) {
    topic->seen = true;
    while (topic->partition_count <= position->partition) add_partition(topic, set);
    struct topic_partition *partition = position->partition >= 0 ? topic->by_id[position->partition] : NULL;
    if (!partition) return;
    assignment_seek(partition->assignment, &position->cursor);
    partition->partition.timeline =
        (struct timeline){time_max(position->watermark, progress_floor(set->progress, topic->input->stream)),
                          position->newest, TIME_MAX};
}

/* False if it is to start at a time or at the end, and does not know those offsets yet. */
static bool topic_knows_start(const struct topic *topic) {
    for (int32_t id = 0; id < topic->partition_count; id++) {
        if (topic->by_id[id] && assignment_cursor(topic->by_id[id]->assignment)->next == OFFSET_LATEST)
            return false;
    }
    return topic->seen || topic->input->start == TIME_MIN;
}

/* Returns topic_knows_start(). */
static bool topic_save(const struct topic *topic, struct buffer *out) {
    const char *name = topic->input->name;
    if (topic->seen && !topic->partition_count)
        position_save(out, &(struct read_position){.topic = name, .partition = -1});
    for (int32_t id = 0; id < topic->partition_count; id++) {
        const struct topic_partition *partition = topic->by_id[id];
        if (!partition) continue;
        const struct timeline *timeline = &partition->partition.timeline;
        const struct cursor *cursor = assignment_cursor(partition->assignment);
        position_save(out, &(struct read_position){name, id, *cursor, timeline->watermark, timeline->newest});
    }
    return topic_knows_start(topic);
}

/* Each task finds the ends of its own partitions, and leaves out what is written until then. So a topic that
 * starts at its end is not said to be read, or waited for, before all tasks have found them. */
static void announce(struct topic *topic, const struct topic_set *set, const struct topic_snapshot *seen) {
    const char *name = topic->input->name;
    if (stage_index(set->stage) || !set->settings->common->live) return;
    if (topic->input->start == TIME_MAX &&
        (!seen->error || seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) &&
        !activity_has_started(set->settings->common->activity, topic->input->stream->name,
                              stage_parallelism(set->stage), set->opened_at))
        return;
    if (seen->partition_count > topic->announced_count) {
        log_write(set->log, LOG_INFO, "reading topic %s, which has %d partition%s", name,
                  seen->partition_count, plural((uint64_t)seen->partition_count));
    } else if (seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
               seen->error != topic->announced_error) {
        log_write(set->log, LOG_WARNING,
                  input_is_pattern(topic->input)
                      ? "no topic matches %s; any that is created will be read from its start"
                      : "topic %s does not exist; it will be read from its start once it does",
                  name);
    } else if (seen->error && seen->error != topic->announced_error) {
        log_write(set->log, LOG_WARNING, "topic %s cannot be read, so time stands still: %s", name,
                  rd_kafka_err2str(seen->error));
    }
    topic->announced_count = seen->partition_count;
    topic->announced_error = seen->error;
}

/* It goes by the counts that have yet to be moved into the meters. */
static void topic_tell_deliveries(const struct topic *topic, const struct topic_set *set) {
    const struct stream *stream = topic->input->stream;
    event_time newest = TIME_MIN;
    for (int32_t id = 0; id < topic->partition_count; id++) {
        const struct topic_partition *own = present(topic, id);
        if (own && own->partition.events) newest = time_max(newest, own->partition.timeline.newest);
    }
    if (newest != TIME_MIN)
        activity_deliver(set->settings->common->activity, stream->name, &stream->policy,
                         clock_wall(stage_clock(set->stage)), newest);
}

static void topic_update_meters(struct topic *topic, const struct topic_set *set) {
    if (topic->partition_count || topic->has_found) {
        partition_meters_leave(stage_meters(set->stage), &topic->away_meters);
    } else if (!stage_index(set->stage)) {
        if (!topic->away_meters.watermark)
            topic->away_meters =
                partition_meters_use(stage_meters(set->stage), topic->input->stream, topic->input->name, -1);
        meter_set(topic->away_meters.watermark, topic->while_away.watermark);
    }
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct topic_partition *own = topic->by_id[id];
        if (!present(topic, id)) {
            if (own) partition_meters_leave(stage_meters(set->stage), &own->partition.meters);
            continue;
        }
        if (!own->partition.meters.watermark)
            own->partition.meters =
                partition_meters_use(stage_meters(set->stage), topic->input->stream, topic->input->name, id);
        int64_t end = assignment_end(own->assignment), next = assignment_cursor(own->assignment)->next;
        partition_count(&own->partition);
        meter_set(own->partition.meters.watermark, own->partition.timeline.watermark);
        meter_set(own->partition.meters.lag, end < 0 || next < 0 ? METER_UNKNOWN : time_max(0, end - next));
    }
}

static void topic_extend(struct topic *topic, const struct topic_set *set,
                         const struct topic_snapshot *seen) {
    announce(topic, set, seen);
    while (topic->partition_count < seen->partition_count) add_partition(topic, set);
    /* A partition that is gone keeps up with the task, in case it comes back. */
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct timeline *timeline = topic->by_id[id] ? &topic->by_id[id]->partition.timeline : NULL;
        if (timeline)
            timeline->watermark =
                time_max(timeline->watermark, progress_floor(set->progress, topic->input->stream));
    }
    topic->error = seen->error;
    topic->is_counted |= !seen->error || seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    topic->seen |= topic->is_counted;
}

/* A missing topic counts as quiet only if `others_exist`: with nothing to read, there is nothing to gain by
 * letting time pass. Returns whether all of the task's partitions are quiet. */
static bool topic_observe(struct topic *topic, const struct source_view *source,
                          const struct snapshot *snapshot, bool others_exist) {
    const struct time_policy *policy = &topic->input->stream->policy;
    bool counts_as_quiet = others_exist && topic->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    bool all_are_quiet = true;
    if (!snapshot->continuous) timeline_lost_sight(&topic->while_away);
    if (counts_as_quiet)
        timeline_caught_up(&topic->while_away, &(struct straggling){0}, policy, source, snapshot->time);
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct topic_partition *partition = topic->by_id[id];
        if (!partition) continue;
        struct timeline *timeline = &partition->partition.timeline;
        int64_t end = assignment_end(partition->assignment);
        if (!snapshot->continuous || (end < 0 && !counts_as_quiet)) timeline_lost_sight(timeline);
        bool is_caught_up =
            end < 0 ? counts_as_quiet : cursor_has_reached(assignment_cursor(partition->assignment), end);
        bool is_quiet = is_caught_up && timeline_caught_up(timeline, &partition->partition.straggling, policy,
                                                           source, snapshot->time);
        all_are_quiet &= is_quiet || !present(topic, id);
    }
    return all_are_quiet;
}

/* Only a lead in time and in bytes together stops a partition, so the slowest is never stopped. */
static void topic_pace(struct topic *topic, event_time job_watermark) {
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct topic_partition *partition = topic->by_id[id];
        if (!partition) continue;
        const struct timeline *timeline = &partition->partition.timeline;
        if (job_watermark >= partition->older_until) {
            partition->older_bytes = partition->newer_bytes;
            partition->newer_bytes = 0;
            partition->older_until = timeline->newest;
        }
        bool is_ahead = timeline->watermark > time_add(job_watermark, LEAD_MIN);
        assignment_set_fetching(partition->assignment,
                                !is_ahead ||
                                    partition->older_bytes + partition->newer_bytes < AHEAD_BYTES_MAX);
    }
}

/* TIME_MAX if the task has no part in it. */
static event_time topic_watermark(const struct topic *topic) {
    bool has_partitions = (topic->partition_count && topic->is_counted) || topic->has_found;
    event_time least = has_partitions ? TIME_MAX : topic->while_away.watermark;
    for (int32_t id = 0; id < topic->partition_count; id++) {
        if (present(topic, id)) least = time_min(least, topic->by_id[id]->partition.timeline.watermark);
    }
    return least;
}
/* Warns if a partition or the topic has this watermark, which is far behind the wall clock. */
static void topic_warn_of_holding(const struct topic *topic, const struct topic_set *set,
                                  event_time watermark, event_time now) {
    const struct time_policy *policy = &topic->input->stream->policy;
    event_time usual = time_add(policy->lateness, policy->idle == TIME_MAX ? 0 : policy->idle);
    if (topic_watermark(topic) != watermark || time_add(time_add(watermark, usual), MINUTE) > now) return;
    struct buffer message = {0};
    buffer_add_string(&message, topic->input->name);
    for (int32_t id = 0; id < topic->partition_count; id++) {
        if (!present(topic, id) || topic->by_id[id]->partition.timeline.watermark != watermark) continue;
        buffer_printf(&message, "[%d]", id);
        break;
    }
    buffer_add_string(&message,
                      watermark == TIME_MIN ? ", whose time has not started" : ", which has only reached ");
    if (watermark != TIME_MIN) time_format(&message, watermark);
    log_write(set->log, LOG_WARNING,
              "rules wait for %s: a backlog, an outage, or a producer whose clock or zone is wrong",
              buffer_string(&message));
    buffer_fini(&message);
}

/* ---- All of them. */

static struct topic *add_topic(struct topic_set *set, const struct input_topic *input) {
    set->topics = arena_extend(set->arena, set->topics, set->count, sizeof *set->topics);
    set->topics[set->count] =
        (struct topic){.input = input,
                       .number = consumer_topic_count(set->consumer),
                       .while_away = timeline_from(progress_floor(set->progress, input->stream))};
    if (!input_is_pattern(input)) consumer_add_topic(set->consumer, input->name);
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
    const struct input_topic *pattern = input_for(set->settings->topics, set->settings->topic_count, name);
    if (!pattern || !pattern->pattern || *name == '/') return NULL;
    struct input_topic *input = arena_copy(set->arena, pattern, sizeof *pattern);
    input->name = arena_printf(set->arena, "%s", name);
    struct topic *topic = add_topic(set, input);
    topic->seen = finder_of(set, input)->seen;
    return topic;
}

static bool restore(struct topic_set *set, struct error *err) {
    struct position_reader reader = {.checkpoint = set->settings->common->restored, .part = "topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        struct topic *topic = find_topic(set, position.topic);
        if (!topic) topic = add_found(set, position.topic);
        if (topic) topic_restore(topic, set, &position);
    }
    return !reader.wire.failed || checkpoint_unreadable(reader.checkpoint, reader.part, err);
}

static bool is_found_by_pattern(const void *context, const char *name) {
    const struct kafka_source_settings *settings = context;
    const struct input_topic *input = input_for(settings->topics, settings->topic_count, name);
    return input && input->pattern;
}

static struct consumer *new_consumer(const struct topic_set *set) {
    const struct kafka_source_settings *settings = set->settings;
    struct meter **up = arena_alloc(set->arena, (settings->topic_count + 1) * sizeof(struct meter *));
    struct metadata_settings metadata = {.properties = settings->properties,
                                         .log = set->log,
                                         .reader = stage_index(set->stage),
                                         .reader_count = stage_parallelism(set->stage),
                                         .clock = stage_clock(set->stage),
                                         .up = up,
                                         .context = settings};
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (!metadata.reader) up[i] = source_up_meter(stage_meters(set->stage), settings->topics[i].stream);
        if (settings->topics[i].pattern) metadata.is_wanted = is_found_by_pattern;
    }
    return consumer_new(&metadata, &settings->common->counts->gaps);
}

struct topic_set *topic_set_open(const struct kafka_source_settings *settings, struct stage *stage,
                                 struct consumer **consumer, struct error *err) {
    struct arena *arena = arena_new();
    struct topic_set *set = arena_alloc(arena, sizeof *set);
    *set = (struct topic_set){.settings = settings,
                              .stage = stage,
                              .opened_at = clock_wall(stage_clock(stage)),
                              .arena = arena,
                              .log = settings->common->log,
                              .progress = progress_new(settings->common, stage),
                              .warn_at = clock_wall(stage_clock(stage)) + 20 * SECOND};
    for (size_t i = 0; i < settings->topic_count; i++)
        progress_add_stream(set->progress, settings->topics[i].stream);
    *consumer = set->consumer = new_consumer(set);
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (settings->topics[i].pattern) add_topic(set, &settings->topics[i]);
    }
    set->pattern_count = set->count;
    for (size_t i = 0; i < settings->topic_count; i++) {
        if (!settings->topics[i].pattern) add_topic(set, &settings->topics[i]);
    }
    if (restore(set, err) && consumer_connect(set->consumer, err)) return set;
    topic_set_close(set);
    return NULL;
}

void topic_set_close(struct topic_set *set) {
    if (!set) return;
    consumer_free(set->consumer);
    progress_free(set->progress);
    arena_free(set->arena);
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

static void extend_topics(struct topic_set *set, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->topic_count; i++) {
        if (i == consumer_topic_count(set->consumer)) {
            struct topic *found = add_found(set, snapshot->topics[i].name);
            INVARIANT(found);
        }
    }
    for (size_t i = 0; i < snapshot->topic_count; i++) {
        struct topic *topic = &set->topics[set->pattern_count + i];
        topic_extend(topic, set, &snapshot->topics[i]);
        if (topic->input->pattern) finder_of(set, topic->input)->has_found = true;
    }
    for (struct topic *finder = set->topics; finder < set->topics + set->pattern_count; finder++) {
        struct topic_snapshot seen = {.error = finder->has_found ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                                 : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART};
        if (seen.error && !finder->seen && !set->settings->common->live)
            log_write(set->log, LOG_WARNING, "no topic matches %s", finder->input->name);
        topic_extend(finder, set, &seen);
    }
}

static void observe_stream(struct topic_set *set, const struct stream *stream,
                           const struct snapshot *snapshot, bool some_exist) {
    struct activity *activity = set->settings->common->activity;
    struct source_view view = activity_view(activity, stream->name, &stream->policy, snapshot->time);
    bool is_quiet = true;
    for (struct topic *topic = set->topics; topic < set->topics + set->count; topic++) {
        if (topic->input->stream == stream) is_quiet &= topic_observe(topic, &view, snapshot, some_exist);
    }
    if (is_quiet) activity_confirm_quiet(activity, stream->name, stage_index(set->stage), snapshot->time);
}

static void confirm_starts(const struct topic_set *set) {
    for (size_t i = 0; i < set->settings->topic_count; i++) {
        const struct input_topic *input = &set->settings->topics[i];
        bool is_known = !input->number;
        for (const struct topic *topic = set->topics; is_known && topic < set->topics + set->count; topic++)
            is_known = topic->input->stream != input->stream || topic_knows_start(topic);
        if (is_known)
            activity_confirm_start(set->settings->common->activity, input->stream->name,
                                   stage_index(set->stage), clock_wall(stage_clock(set->stage)));
    }
}

void topic_set_observe(struct topic_set *set, bool is_reading) {
    bool is_live = set->settings->common->live;
    for (size_t i = 0; is_live && i < set->count; i++) topic_tell_deliveries(&set->topics[i], set);
    const struct snapshot *taken = consumer_take_snapshot(set->consumer);
    if (!taken) return;
    extend_topics(set, taken);
    if (!is_live) consumer_fetch_all(set->consumer, taken, first_wanted(set->settings));
    consumer_observe(set->consumer, taken);
    if (is_live) confirm_starts(set);
    set->was_interrupted |= !taken->continuous;
    if (!is_reading || !is_live) return;
    struct snapshot snapshot = *taken;
    snapshot.continuous = !set->was_interrupted;
    set->was_interrupted = false;
    bool some_exist = false;
    for (size_t i = 0; i < snapshot.topic_count; i++) some_exist |= snapshot.topics[i].partition_count > 0;
    for (size_t i = 0; i < set->settings->topic_count; i++) {
        const struct input_topic *input = &set->settings->topics[i];
        if (!input->number) observe_stream(set, input->stream, &snapshot, some_exist);
    }
}

struct topic_partition *topic_set_find(const struct topic_set *set, const rd_kafka_message_t *message) {
    size_t index = set->pattern_count + consumer_topic_of(set->consumer, message);
    return index < set->count && message->partition < set->topics[index].partition_count
               ? set->topics[index].by_id[message->partition]
               : NULL;
}

void topic_set_move_time(struct topic_set *set, const struct source_plan *plan, bool may_pace,
                         struct pause *pause) {
    struct topic *end = set->topics + set->count;
    for (struct topic *topic = set->topics; topic < end; topic++)
        progress_note(set->progress, topic->input->stream, topic_watermark(topic));
    progress_share(set->progress, pause);
    event_time now = clock_wall(stage_clock(set->stage));
    for (struct topic *topic = set->topics; topic < end; topic++) {
        event_time readers = progress_of_readers(set->progress, plan, topic->input->stream);
        if (may_pace) topic_pace(topic, readers);
        if (now >= set->warn_at) topic_warn_of_holding(topic, set, readers, now);
    }
    if (now >= set->warn_at) set->warn_at = now + MINUTE;
    pause->longest = time_min(pause->longest, set->warn_at - now);
}

void topic_set_update_meters(struct topic_set *set) {
    for (size_t i = 0; i < set->count; i++) topic_update_meters(&set->topics[i], set);
}

void topic_set_save(const struct topic_set *set, struct checkpoint *checkpoint) {
    progress_save(set->progress, checkpoint);
    struct buffer *out = checkpoint_add(checkpoint, "topics");
    for (size_t i = 0; i < set->count; i++) checkpoint->is_provisional |= !topic_save(&set->topics[i], out);
}
