#include "connectors/source/emitter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connectors/format/decoder.h"
#include "connectors/source/times.h"

struct emitter {
    const struct source_settings *settings;
    struct stage *stage;
    struct source_plan plan;
    struct decoder *decoder;
    struct buffer message;
    struct time_finder times;

    bool is_paused;
    event_time now, latest;
    uint64_t events; /* Not yet in the shared count. */
    struct log_limit rejections, lates, futures, repairs;
};

struct emitter *emitter_new(const struct source_settings *settings, struct stage *stage) {
    struct emitter *emitter = alloc_bytes(sizeof *emitter);
    *emitter = (struct emitter){.settings = settings,
                                .stage = stage,
                                .decoder = decoder_new(settings->plan.lookup),
                                .plan = settings->plan,
                                .now = TIME_MAX,
                                .latest = TIME_MIN};
    decoder_use_fast_paths(emitter->decoder, settings->fast_paths);
    return emitter;
}

void emitter_free(struct emitter *emitter) {
    if (!emitter) return;
    emitter_begin(emitter);
    decoder_free(emitter->decoder);
    buffer_fini(&emitter->message);
    free(emitter);
}

void emitter_begin(struct emitter *emitter) {
    if (emitter->settings->live) emitter->now = clock_wall(stage_clock(emitter->stage));
    emitter->settings->counts->events += emitter->events;
    emitter->events = 0;
}

const struct broadcast_type source_command_type = {.name = "source command",
                                                   .plain_size = sizeof(struct source_command)};

const struct source_plan *emitter_plan(const struct emitter *emitter) {
    return &emitter->plan;
}

void emitter_obey(struct emitter *emitter, const struct source_command *command) {
    const struct plan_finder *finder = &emitter->settings->later_plans;
    struct source_plan plan =
        command->plan ? finder->find(finder->context, command->plan) : (struct source_plan){0};
    if (plan.lookup) decoder_use(emitter->decoder, (emitter->plan = plan).lookup);
    if (command->flow) emitter->is_paused = command->flow != FLOW_RESUME;
    if (command->flow == FLOW_STOP) stage_end(emitter->stage, (struct ending){.stopped = true});
}

bool source_restore_activity(const struct source_settings *settings, struct error *err) {
    size_t cursor = 0;
    for (struct wire wire;
         settings->restored && checkpoint_next(settings->restored, "activity", &cursor, &wire);) {
        activity_merge(settings->activity, &wire);
        if (wire.failed) return checkpoint_unreadable(settings->restored, "activity", err);
    }
    return true;
}

void emitter_barrier(struct emitter *emitter, struct checkpoint *checkpoint) {
    if (!stage_index(emitter->stage))
        activity_write(emitter->settings->activity, checkpoint_add(checkpoint, "activity"));
    emitter->is_paused |= checkpoint->is_final;
    stage_barrier(emitter->stage, checkpoint);
}

bool emitter_is_paused(const struct emitter *emitter) {
    return emitter->is_paused || (emitter->settings->live && stage_stopping(emitter->stage));
}

struct ending emitter_ending(const struct emitter *emitter, bool drain) {
    return (struct ending){
        false, drain,
        time_add(emitter->settings->to == TIME_MAX ? emitter->latest : emitter->settings->to, 1)};
}

static struct buffer *new_message(struct emitter *emitter) {
    emitter->message.size = 0;
    return &emitter->message;
}

static void report(const struct emitter *emitter, struct log_limit *limit, const struct origin *origin,
                   const char *verdict, const char *reason) {
    log_limited(emitter->settings->log, limit, "%s%" PRIu64 ": %s: %s", origin->partition->label,
                origin->place, verdict, reason);
}

void origin_emit_dead_letter(const struct origin *origin, struct stage *stage, const char *reason) {
    const struct partition *partition = origin->partition;
    struct buffer place = {0}, json = {0};
    buffer_printf(&place, "%s%" PRIu64, partition->label, origin->place);
    if (!origin->bytes.data) origin->payload.format->write_json(&origin->payload, &json, &(struct error){0});
    dead_letter_emit(stage, &(struct dead_letter){partition->stream->name, buffer_string(&place), reason,
                                                  origin->bytes.data ? origin->bytes : buffer_text(&json)});
    buffer_fini(&place);
    buffer_fini(&json);
}

static void send_dead_letter(struct emitter *emitter, const struct origin *origin, const char *reason) {
    if (emitter->settings->has_dead_letters) origin_emit_dead_letter(origin, emitter->stage, reason);
}

void emitter_reject(struct emitter *emitter, const struct origin *origin, const char *reason) {
    emitter->settings->counts->rejected++;
    origin->partition->rejected++;
    if (strcmp(reason, EVENT_TOO_LARGE) == 0 || strcmp(reason, JSON_TOO_DEEP) == 0)
        emitter->settings->counts->oversized++;
    if (strcmp(reason, PARSE_GAVE_UP) == 0) ++*emitter->settings->regexes_given_up;
    report(emitter, &emitter->rejections, origin, "rejected", reason);
    send_dead_letter(emitter, origin, reason);
}

static const char *time_setting(const struct emitter *emitter, const char *key, const char *flag) {
    return emitter->settings->live ? key : flag;
}

static void reject_timeless(struct emitter *emitter, const struct origin *origin) {
    const char *field = origin->partition->stream->time_field;
    struct buffer *message = new_message(emitter);
    if (field) {
        buffer_printf(message, "it has no time in `%s`", field);
    } else {
        buffer_printf(message,
                      "it has no time in @timestamp, timestamp, time or ts; name another field with %s",
                      time_setting(emitter, "`time`", "--time"));
    }
    emitter_reject(emitter, origin, buffer_string(message));
}

static void reject_time(struct emitter *emitter, const struct origin *origin, struct value value,
                        enum timestamp_result result) {
    struct buffer *message = new_message(emitter);
    buffer_add_string(message, "its time ");
    if (value_has_text(value)) value.size = (uint32_t)text_head(value_text(value), 60).size;
    value_write_json(message, value);
    if (result != TIMESTAMP_UNREADABLE) {
        buffer_add_string(message, " is outside the years 1678 to 2199");
    } else if (origin->partition->stream->time_style.format) {
        buffer_printf(message, " does not fit the format %s", origin->partition->stream->time_style.format);
    } else {
        buffer_printf(message,
                      " is not a date like 2026-01-05T10:00:00Z or an epoch number; describe it with %s, "
                      "such as '%%d/%%m/%%Y %%H:%%M:%%S'",
                      time_setting(emitter, "`time_format`", "--time-format"));
    }
    emitter_reject(emitter, origin, buffer_string(message));
}

static bool find_time(struct emitter *emitter, const struct origin *origin, struct decoded *event) {
    struct partition *partition = origin->partition;
    struct found_time found;
    time_find(&emitter->times, partition->stream, emitter->decoder, event, &found);
    if (found.result == TIMESTAMP_OK) {
        event->time =
            found.stamp.earlier == found.stamp.later
                ? found.stamp.earlier
                : time_settle(found.stamp, &partition->timeline, &partition->stream->policy, emitter->now);
        return true;
    }
    if (found.result == TIMESTAMP_TOO_LATE && emitter->settings->live) {
        event->time = TIME_MAX;
        return true;
    }
    if (found.value.type == VALUE_NULL) {
        reject_timeless(emitter, origin);
    } else {
        reject_time(emitter, origin, found.value, found.result);
    }
    return false;
}

/* Says which setting would have taken the event. */
static void report_late(struct emitter *emitter, const struct origin *origin, event_time time) {
    const struct timeline *timeline = &origin->partition->timeline;
    const struct time_policy *policy = &origin->partition->stream->policy;
    struct buffer *message = new_message(emitter);
    time_format(message, time);
    buffer_add_string(message, " is before the watermark ");
    time_format(message, timeline->watermark);
    buffer_add_string(message, policy->reject_late ? ", so it is rejected; "
                                                   : ", so it is matched then, with its own time; ");
    if (origin->partition->straggling.is_overdue) {
        buffer_add_string(message, "the partition's events are older than the rest of its source, by more "
                                   "than `patience` waits for: check the producer's clock and zone");
    } else if (timeline->watermark > time_add(timeline->newest, -policy->lateness)) {
        buffer_add_string(message, "time had moved on while the partition was quiet: raise `idle` above the "
                                   "producer's delay, or load old data with `idle: never`");
    } else {
        buffer_add_string(message, time_setting(emitter, "lateness: ", "--lateness "));
        duration_format(message, time_add(timeline->newest, -time));
        buffer_add_string(message, " would have taken it");
    }
    report(emitter, &emitter->lates, origin, "late", buffer_string(message));
    if (policy->reject_late) send_dead_letter(emitter, origin, buffer_string(message));
}

/* It goes by the watermark and not by the newest event, since time also passes on a quiet partition. */
static void measure_disorder(struct partition *partition, event_time time) {
    event_time in_order = time_add(partition->timeline.watermark, partition->stream->policy.lateness);
    if (time < in_order) disorder_add(&partition->disorder, time_add(in_order, -time));
}

/* False if the event goes no further. */
static bool check_time(struct emitter *emitter, const struct origin *origin, struct decoded *event,
                       event_time *delivered) {
    struct partition *partition = origin->partition;
    enum timeliness timeliness =
        timeline_judge(&partition->timeline, &partition->stream->policy, emitter->now, delivered);
    if (emitter->settings->live && timeliness != EVENT_FUTURE) measure_disorder(partition, event->time);
    if (timeliness == EVENT_FUTURE) {
        event->time = *delivered;
        emitter->settings->counts->future++;
        report(emitter, &emitter->futures, origin, "from the future",
               "it is dated beyond now + `lateness`, so it takes its partition's newest time; check the "
               "producer's clock and zone");
    } else if (timeliness == EVENT_LATE) {
        emitter->settings->counts->late++;
        partition->late++;
        report_late(emitter, origin, event->time);
    }
    return timeliness != EVENT_LATE || !partition->stream->policy.reject_late;
}

static void report_repaired(struct emitter *emitter, const struct origin *origin) {
    emitter->settings->counts->repaired++;
    origin->partition->repaired++;
    report(emitter, &emitter->repairs, origin, "mended",
           "it is kept, with U+FFFD for bytes that are not UTF-8, null for NaN and Infinity, and escapes for "
           "raw control characters and stray backslashes");
}

static void emit(struct emitter *emitter, struct arrival *arrival) {
    const struct origin *origin = arrival->origin;
    struct decoded *event = &arrival->event;
    event_time delivered = event->time;
    if (!source_wants_time(emitter->settings, event->time) || !check_time(emitter, origin, event, &delivered))
        return;
    if (event->is_repaired) report_repaired(emitter, origin);
    emitter->events++;
    origin->partition->events++;
    emitter->latest = time_max(emitter->latest, delivered);
    stage_emit(emitter->stage, &(struct record){.time = delivered, .data = arrival, .size = sizeof *arrival});
}

void emitter_expect(struct emitter *emitter, struct text lines) {
    decoder_expect(emitter->decoder, lines);
}

static bool decode_quietly(struct emitter *emitter, const struct stream *stream,
                           const struct payload *payload, struct decoded *event, struct timestamp *stamp) {
    struct found_time found;
    if (!payload->bytes.size || decoder_decode(emitter->decoder, payload, event)) return false;
    time_find(&emitter->times, stream, emitter->decoder, event, &found);
    *stamp = found.stamp;
    return found.result == TIMESTAMP_OK;
}

bool emitter_peek(struct emitter *emitter, const struct stream *stream, const struct payload *payload,
                  struct timestamp *stamp) {
    return decode_quietly(emitter, stream, payload, &(struct decoded){0}, stamp);
}

struct timestamp emitter_prepare(struct emitter *emitter, const struct stream *stream,
                                 const struct payload *payload, struct buffer *out) {
    struct decoded event = {0};
    struct timestamp stamp;
    bool has_time = decode_quietly(emitter, stream, payload, &event, &stamp),
         is_repeated = has_time && stamp.earlier != stamp.later;
    bool is_wanted = has_time && (is_repeated || source_wants_time(emitter->settings, stamp.earlier));
    if (!is_wanted || is_repeated || event.is_repaired) {
        buffer_add(out, &(struct event){0}, sizeof(struct event));
        return is_wanted ? stamp : (struct timestamp){TIME_MIN, TIME_MIN, false};
    }
    event.time = stamp.earlier;
    event.json.size = 0;
    event.renderer = NULL;
    event_pack(out, &event, NULL);
    buffer_align(out);
    return stamp;
}

void emitter_take(struct emitter *emitter, const struct origin *origin, const struct event *prepared) {
    struct arrival arrival;
    arrival.origin = origin;
    arrival.event.time = prepared ? prepared->time : 0;
    arrival.event.position =
        (struct position){origin->partition->stream->index, origin->partition->number, origin->offset};
    if (prepared) {
        decoder_unpack(emitter->decoder, &origin->payload, prepared, &arrival.event);
    } else {
        const char *fault = decoder_decode(emitter->decoder, &origin->payload, &arrival.event);
        if (fault) emitter_reject(emitter, origin, fault);
        if (fault || !find_time(emitter, origin, &arrival.event)) return;
    }
    emit(emitter, &arrival);
}
