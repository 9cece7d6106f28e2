#include "connectors/source/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connectors/format/decoder.h"
#include "connectors/source/times.h"

struct intake {
    const struct intake_settings *settings;
    struct stage *stage;
    struct decoder *decoder;
    struct regex_scratch *regex;
    struct buffer split, message;
    struct payload split_payload;
    struct error fault;
    struct time_finder times;

    bool is_paused;
    event_time now, latest;
    uint64_t events; /* Not yet in the shared count. */
    struct log_limit rejections, lates, futures, repairs;
};

struct intake *intake_new(const struct intake_settings *settings, struct stage *stage) {
    struct intake *intake = alloc_bytes(sizeof *intake);
    *intake = (struct intake){.settings = settings,
                              .stage = stage,
                              .decoder = decoder_new(settings->lookup),
                              .regex = regex_scratch_new(),
                              .now = TIME_MAX,
                              .latest = TIME_MIN};
    decoder_use_fast_paths(intake->decoder, settings->fast_paths);
    return intake;
}

void intake_free(struct intake *intake) {
    if (!intake) return;
    intake_begin(intake);
    decoder_free(intake->decoder);
    regex_scratch_free(intake->regex);
    buffer_fini(&intake->split);
    buffer_fini(&intake->message);
    free(intake);
}

void intake_begin(struct intake *intake) {
    if (intake->settings->live) intake->now = clock_wall(stage_clock(intake->stage));
    intake->settings->counts->events += intake->events;
    intake->events = 0;
}

const struct broadcast_type source_command_type = {.name = "source command",
                                                   .plain_size = sizeof(struct source_command)};

void intake_obey(struct intake *intake, const struct source_command *command) {
    const struct lookup_finder *finder = &intake->settings->later_lookups;
    const struct lookup *lookup = command->lookup ? finder->find(finder->context, command->lookup) : NULL;
    if (lookup) decoder_use(intake->decoder, lookup);
    if (command->flow) intake->is_paused = command->flow != FLOW_RESUME;
    if (command->flow == FLOW_STOP) stage_end(intake->stage, (struct ending){.stopped = true});
}

void intake_barrier(struct intake *intake, struct checkpoint *checkpoint) {
    intake->is_paused |= checkpoint->is_final;
    stage_barrier(intake->stage, checkpoint);
}

bool intake_is_paused(const struct intake *intake) {
    return intake->is_paused || (intake->settings->live && stage_stopping(intake->stage));
}

struct ending intake_ending(const struct intake *intake, bool drain) {
    return (struct ending){
        false, drain, time_add(intake->settings->to == TIME_MAX ? intake->latest : intake->settings->to, 1)};
}

static struct buffer *new_message(struct intake *intake) {
    intake->message.size = 0;
    return &intake->message;
}

static void report(const struct intake *intake, struct log_limit *limit, const struct origin *origin,
                   const char *verdict, const char *reason) {
    log_limited(intake->settings->log, limit, "%s%" PRIu64 ": %s: %s", origin->partition->label,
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

static void send_dead_letter(struct intake *intake, const struct origin *origin, const char *reason) {
    if (intake->settings->has_dead_letters) origin_emit_dead_letter(origin, intake->stage, reason);
}

void intake_reject(struct intake *intake, const struct origin *origin, const char *reason) {
    intake->settings->counts->rejected++;
    origin->partition->rejected++;
    if (strcmp(reason, EVENT_TOO_LARGE) == 0 || strcmp(reason, JSON_TOO_DEEP) == 0)
        intake->settings->counts->oversized++;
    if (strcmp(reason, PARSE_GAVE_UP) == 0) ++*intake->settings->regexes_given_up;
    report(intake, &intake->rejections, origin, "rejected", reason);
    send_dead_letter(intake, origin, reason);
}

static const char *time_setting(const struct intake *intake, const char *key, const char *flag) {
    return intake->settings->live ? key : flag;
}

static void reject_timeless(struct intake *intake, const struct origin *origin) {
    const char *field = origin->partition->stream->time_field;
    struct buffer *message = new_message(intake);
    if (field) {
        buffer_printf(message, "it has no time in `%s`", field);
    } else {
        buffer_printf(message,
                      "it has no time in @timestamp, timestamp, time or ts; name another field with %s",
                      time_setting(intake, "`time`", "--time"));
    }
    intake_reject(intake, origin, buffer_string(message));
}

static void reject_time(struct intake *intake, const struct origin *origin, struct value value,
                        enum timestamp_result result) {
    struct buffer *message = new_message(intake);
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
                      time_setting(intake, "`time_format`", "--time-format"));
    }
    intake_reject(intake, origin, buffer_string(message));
}

static bool find_time(struct intake *intake, const struct origin *origin, struct decoded *event) {
    struct partition *partition = origin->partition;
    struct found_time found;
    time_find(&intake->times, partition->stream, intake->decoder, event, &found);
    if (found.result == TIMESTAMP_OK) {
        event->time =
            found.stamp.earlier == found.stamp.later
                ? found.stamp.earlier
                : time_settle(found.stamp, &partition->timeline, &partition->stream->policy, intake->now);
        return true;
    }
    if (found.result == TIMESTAMP_TOO_LATE && intake->settings->live) {
        event->time = TIME_MAX;
        return true;
    }
    if (found.value.type == VALUE_NULL) {
        reject_timeless(intake, origin);
    } else {
        reject_time(intake, origin, found.value, found.result);
    }
    return false;
}

/* Says which setting would have taken the event. */
static void report_late(struct intake *intake, const struct origin *origin, event_time time) {
    const struct timeline *timeline = &origin->partition->timeline;
    const struct time_policy *policy = &origin->partition->stream->policy;
    struct buffer *message = new_message(intake);
    time_format(message, time);
    buffer_add_string(message, " is before the watermark ");
    time_format(message, timeline->watermark);
    buffer_add_string(message,
                      policy->reject_late ? ", so it is rejected; " : ", so it counts as happening then; ");
    if (timeline->watermark > time_add(timeline->newest, -policy->lateness)) {
        buffer_add_string(message, "time had moved on while the partition was quiet: raise `idle` above the "
                                   "producer's delay, or load old data with `idle: never`");
    } else {
        buffer_add_string(message, time_setting(intake, "lateness: ", "--lateness "));
        duration_format(message, time_add(timeline->newest, -time));
        buffer_add_string(message, " would have taken it");
    }
    report(intake, &intake->lates, origin, "late", buffer_string(message));
    if (policy->reject_late) send_dead_letter(intake, origin, buffer_string(message));
}

/* False if the event goes no further. */
static bool check_time(struct intake *intake, const struct origin *origin, struct decoded *event) {
    struct partition *partition = origin->partition;
    event_time written = event->time;
    enum timeliness timeliness =
        timeline_judge(&partition->timeline, &partition->stream->policy, intake->now, &event->time);
    if (timeliness == EVENT_FUTURE) {
        intake->settings->counts->future++;
        report(intake, &intake->futures, origin, "from the future",
               "it is dated beyond now + `lateness`, so it takes its partition's newest time; check the "
               "producer's clock and zone");
    } else if (timeliness == EVENT_LATE) {
        intake->settings->counts->late++;
        partition->late++;
        report_late(intake, origin, written);
    }
    return timeliness != EVENT_LATE || !partition->stream->policy.reject_late;
}

static void report_repaired(struct intake *intake, const struct origin *origin) {
    intake->settings->counts->mended++;
    origin->partition->mended++;
    report(intake, &intake->repairs, origin, "mended",
           "it is kept, with U+FFFD for bytes that are not UTF-8, null for NaN and Infinity, and escapes for "
           "raw control characters and stray backslashes");
}

static void emit(struct intake *intake, struct arrival *arrival) {
    const struct origin *origin = arrival->origin;
    struct decoded *event = &arrival->event;
    if (!intake_wants_time(intake->settings, event->time) || !check_time(intake, origin, event)) return;
    if (event->is_repaired) report_repaired(intake, origin);
    intake->events++;
    origin->partition->events++;
    intake->latest = time_max(intake->latest, event->time);
    stage_emit(intake->stage,
               &(struct record){.time = event->time, .data = arrival, .size = sizeof *arrival});
}

void intake_expect(struct intake *intake, struct text lines) {
    decoder_expect(intake->decoder, lines);
}

/* Returns NULL, or why the payload is not an event. */
static const char *decode(struct intake *intake, const struct payload *payload, struct decoded *event) {
    if (!payload->format->split) return decoder_decode(intake->decoder, payload, event);
    intake->split.size = 0;
    if (!payload->format->split(payload, intake->regex, &intake->split, &intake->fault))
        return intake->fault.message;
    intake->split_payload = *payload;
    intake->split_payload.bytes = buffer_text(&intake->split);
    return decoder_decode(intake->decoder, &intake->split_payload, event);
}

static bool decode_quietly(struct intake *intake, const struct stream *stream, const struct payload *payload,
                           struct decoded *event, struct timestamp *stamp) {
    struct found_time found;
    if (!payload->bytes.size || decode(intake, payload, event)) return false;
    time_find(&intake->times, stream, intake->decoder, event, &found);
    *stamp = found.stamp;
    return found.result == TIMESTAMP_OK;
}

bool intake_peek(struct intake *intake, const struct stream *stream, const struct payload *payload,
                 struct timestamp *stamp) {
    return decode_quietly(intake, stream, payload, &(struct decoded){0}, stamp);
}

struct timestamp intake_prepare(struct intake *intake, const struct stream *stream,
                                const struct payload *payload, struct buffer *out) {
    struct decoded event = {0};
    struct timestamp stamp;
    bool has_time = decode_quietly(intake, stream, payload, &event, &stamp),
         is_repeated = has_time && stamp.earlier != stamp.later;
    bool is_wanted = has_time && (is_repeated || intake_wants_time(intake->settings, stamp.earlier));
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

void intake_take(struct intake *intake, const struct origin *origin, const struct event *prepared) {
    struct arrival arrival;
    arrival.origin = origin;
    arrival.event.time = prepared ? prepared->time : 0;
    arrival.event.position =
        (struct position){origin->partition->stream->index, origin->partition->number, origin->offset};
    if (prepared) {
        decoder_unpack(intake->decoder, &origin->payload, prepared, &arrival.event);
    } else {
        const char *fault = decode(intake, &origin->payload, &arrival.event);
        if (fault) intake_reject(intake, origin, fault);
        if (fault || !find_time(intake, origin, &arrival.event)) return;
    }
    emit(intake, &arrival);
}
