#include "connectors/kafka/source/topic.h"

enum { AHEAD_BYTES_MAX = 4 * 1024 * 1024 };

/* NULL if it is another reader's, or gone. */
static struct topic_partition *present(const struct topic *topic, int32_t id) {
    struct topic_partition *partition = topic->by_id[id];
    return partition && !assignment_is_gone(partition->assignment) ? partition : NULL;
}

static void add_partition(struct topic *topic, const struct reader *reader) {
    const struct input_topic *input = topic->input;
    int32_t id = topic->partition_count++;
    topic->by_id = arena_extend(reader->arena, topic->by_id, (size_t)id, sizeof(struct topic_partition *));
    if (partition_reader(input->name, id, reader->count) != reader->index) return;
    struct topic_partition *partition = arena_alloc(reader->arena, sizeof *partition);
    partition->partition = input_partition(reader->arena, input, (uint32_t)id, reader->watermark);
    partition->assignment = consumer_assign(reader->consumer, topic->number, id);
    struct cursor start = cursor_at(input->from_earliest || topic->seen ? OFFSET_EARLIEST : OFFSET_LATEST);
    assignment_seek(partition->assignment, &start);
    partition->older_until = TIME_MIN;
    topic->by_id[id] = partition;
}

/* A partition that the checkpoint lacks was added since, and so is read from its start. */
void topic_restore(struct topic *topic, const struct reader *reader, const struct read_position *position) {
    topic->seen = true;
    while (topic->partition_count <= position->partition) add_partition(topic, reader);
    struct topic_partition *partition = position->partition >= 0 ? topic->by_id[position->partition] : NULL;
    if (!partition) return;
    assignment_seek(partition->assignment, &position->cursor);
    partition->partition.timeline =
        (struct timeline){time_max(position->watermark, reader->watermark), position->newest, TIME_MAX};
}

bool topic_save(const struct topic *topic, struct buffer *out) {
    const char *name = topic->input->name;
    bool is_known = topic->seen || topic->input->from_earliest;
    if (topic->seen && !topic->partition_count)
        position_save(out, &(struct read_position){.topic = name, .partition = -1});
    for (int32_t id = 0; id < topic->partition_count; id++) {
        const struct topic_partition *partition = topic->by_id[id];
        if (!partition) continue;
        const struct timeline *timeline = &partition->partition.timeline;
        const struct cursor *cursor = assignment_cursor(partition->assignment);
        position_save(out, &(struct read_position){name, id, *cursor, timeline->watermark, timeline->newest});
        is_known &= cursor->next != OFFSET_LATEST;
    }
    return is_known;
}

static void announce(const struct topic *topic, const struct reader *reader,
                     const struct topic_snapshot *seen) {
    const char *name = topic->input->name;
    if (reader->index) return;
    if (seen->partition_count > topic->announced_count) {
        log_write(reader->log, LOG_INFO, "reading topic %s, which has %d partition%s", name,
                  seen->partition_count, plural((uint64_t)seen->partition_count));
    } else if (seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && seen->error != topic->error) {
        log_write(reader->log, LOG_WARNING,
                  input_is_pattern(topic->input)
                      ? "no topic matches %s; any that is created will be read from its start"
                      : "topic %s does not exist; it will be read from its start once it does",
                  name);
    } else if (seen->error && seen->error != topic->error) {
        log_write(reader->log, LOG_WARNING, "topic %s cannot be read, so time stands still: %s", name,
                  rd_kafka_err2str(seen->error));
    }
}

static void observe_timeline(const struct topic *topic, struct timeline *timeline,
                             const struct snapshot *snapshot, bool caught_up) {
    if (!snapshot->continuous) timeline_lost_sight(timeline);
    if (caught_up) timeline_caught_up(timeline, &topic->input->stream->policy, snapshot->time);
}

void topic_update_meters(struct topic *topic, const struct reader *reader) {
    if (topic->partition_count || topic->has_found) {
        partition_meters_leave(reader->meters, &topic->away_meters);
    } else if (!reader->index) {
        if (!topic->away_meters.watermark)
            topic->away_meters =
                partition_meters_use(reader->meters, topic->input->stream, topic->input->name, -1);
        meter_set(topic->away_meters.watermark, topic->while_away.watermark);
    }
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct topic_partition *own = topic->by_id[id];
        if (!present(topic, id)) {
            if (own) partition_meters_leave(reader->meters, &own->partition.meters);
            continue;
        }
        if (!own->partition.meters.watermark)
            own->partition.meters =
                partition_meters_use(reader->meters, topic->input->stream, topic->input->name, id);
        int64_t end = assignment_end(own->assignment), next = assignment_cursor(own->assignment)->next;
        partition_count(&own->partition);
        meter_set(own->partition.meters.watermark, own->partition.timeline.watermark);
        meter_set(own->partition.meters.lag, end < 0 || next < 0 ? METER_UNKNOWN : time_max(0, end - next));
    }
}

void topic_extend(struct topic *topic, const struct reader *reader, const struct topic_snapshot *seen) {
    announce(topic, reader, seen);
    while (topic->partition_count < seen->partition_count) add_partition(topic, reader);
    /* A partition that is gone keeps up with the reader, in case it comes back. */
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct timeline *timeline = topic->by_id[id] ? &topic->by_id[id]->partition.timeline : NULL;
        if (timeline) timeline->watermark = time_max(timeline->watermark, reader->watermark);
    }
    topic->error = seen->error;
    topic->announced_count = seen->partition_count;
    topic->seen |= !seen->error || seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

void topic_observe(struct topic *topic, const struct snapshot *snapshot, bool others_exist) {
    bool counts_as_quiet = others_exist && topic->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    observe_timeline(topic, &topic->while_away, snapshot, counts_as_quiet);
    for (int32_t id = 0; id < topic->partition_count; id++) {
        struct topic_partition *partition = topic->by_id[id];
        if (!partition) continue;
        struct timeline *timeline = &partition->partition.timeline;
        int64_t end = assignment_end(partition->assignment);
        if (end < 0 && !counts_as_quiet) timeline_lost_sight(timeline);
        observe_timeline(topic, timeline, snapshot,
                         end < 0 ? counts_as_quiet
                                 : cursor_has_reached(assignment_cursor(partition->assignment), end));
    }
}

/* Only a lead in time and in bytes together stops a partition, so the slowest is never stopped. */
void topic_pace(struct topic *topic, event_time job_watermark) {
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

void topic_warn_of_holding(const struct topic *topic, const struct reader *reader, event_time watermark,
                           event_time now) {
    const struct time_policy *policy = &topic->input->stream->policy;
    event_time usual = time_add(policy->lateness, policy->idle == TIME_MAX ? 0 : policy->idle);
    if (topic_watermark(topic) != watermark || time_add(time_add(watermark, usual), MINUTE) > now) return;
    struct buffer words = {0};
    buffer_add_string(&words, topic->input->name);
    for (int32_t id = 0; id < topic->partition_count; id++) {
        if (!present(topic, id) || topic->by_id[id]->partition.timeline.watermark != watermark) continue;
        buffer_printf(&words, "[%d]", id);
        break;
    }
    buffer_add_string(&words,
                      watermark == TIME_MIN ? ", whose time has not started" : ", which has only reached ");
    if (watermark != TIME_MIN) time_format(&words, watermark);
    log_write(reader->log, LOG_WARNING,
              "every alert waits for %s: a backlog, an outage, or a producer whose clock or zone is wrong",
              buffer_string(&words));
    buffer_fini(&words);
}

event_time topic_watermark(const struct topic *topic) {
    event_time least = topic->partition_count || topic->has_found ? TIME_MAX : topic->while_away.watermark;
    for (int32_t id = 0; id < topic->partition_count; id++) {
        if (present(topic, id)) least = time_min(least, topic->by_id[id]->partition.timeline.watermark);
    }
    return least;
}
