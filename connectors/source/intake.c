#include "connectors/source/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connectors/format/cells.h"
#include "connectors/format/decoder.h"
#include "connectors/source/times.h"

struct intake {
    const struct intake_settings *settings;
    struct stage *stage;
    struct decoder *decoder;
    struct regex_scratch *regex;
    struct buffer json, joined, words;
    struct time_finder times;

    bool is_paused;
    bool parse_gave_up; /* On the latest line. */
    event_time now, latest;
    uint64_t events; /* Not yet in the shared count. */
    struct log_limit rejections, lates, futures, mendings;
};

static void note_given_up(void *intake, struct text pattern, struct text subject) {
    (void)pattern;
    (void)subject;
    ((struct intake *)intake)->parse_gave_up = true;
}

struct intake *intake_new(const struct intake_settings *settings, struct stage *stage) {
    struct intake *intake = alloc_bytes(sizeof *intake);
    *intake = (struct intake){.settings = settings,
                              .stage = stage,
                              .decoder = decoder_new(settings->lookup),
                              .regex = regex_scratch_new(),
                              .now = TIME_MAX,
                              .latest = TIME_MIN};
    regex_scratch_observe(intake->regex, (struct regex_observer){note_given_up, intake});
    return intake;
}

void intake_free(struct intake *intake) {
    if (!intake) return;
    intake_begin(intake);
    decoder_free(intake->decoder);
    regex_scratch_free(intake->regex);
    buffer_fini(&intake->json);
    buffer_fini(&intake->joined);
    buffer_fini(&intake->words);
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

static struct buffer *new_words(struct intake *intake) {
    intake->words.size = 0;
    return &intake->words;
}

static void report(const struct intake *intake, struct log_limit *limit, const struct origin *origin,
                   const char *verdict, const char *reason) {
    log_limited(intake->settings->log, limit, "%s%" PRIu64 ": %s: %s", origin->partition->label,
                origin->place, verdict, reason);
}

static void send_dead_letter(struct intake *intake, const struct origin *origin, const char *reason) {
    if (!intake->settings->has_dead_letters) return;
    const struct partition *partition = origin->partition;
    struct buffer place = {0};
    buffer_printf(&place, "%s%" PRIu64, partition->label, origin->place);
    dead_letter_emit(intake->stage, &(struct dead_letter){partition->stream->name, buffer_string(&place),
                                                          reason, origin->bytes});
    buffer_fini(&place);
}

void intake_reject(struct intake *intake, const struct origin *origin, const char *reason) {
    intake->settings->counts->rejected++;
    origin->partition->rejected++;
    if (strcmp(reason, EVENT_TOO_LARGE) == 0 || strcmp(reason, JSON_TOO_DEEP) == 0)
        intake->settings->counts->oversized++;
    report(intake, &intake->rejections, origin, "rejected", reason);
    send_dead_letter(intake, origin, reason);
}

static const char *time_setting(const struct intake *intake, const char *key, const char *flag) {
    return intake->settings->live ? key : flag;
}

static void reject_timeless(struct intake *intake, const struct origin *origin) {
    const char *field = origin->partition->stream->time_field;
    struct buffer *words = new_words(intake);
    if (field) {
        buffer_printf(words, "it has no time in `%s`", field);
    } else {
        buffer_printf(words,
                      "it has no time in @timestamp, timestamp, time or ts; name another field with %s",
                      time_setting(intake, "`time`", "--time"));
    }
    intake_reject(intake, origin, buffer_string(words));
}

static void reject_time(struct intake *intake, const struct origin *origin, struct value value,
                        enum timestamp_result result) {
    struct buffer *words = new_words(intake);
    buffer_add_string(words, "its time ");
    if (value_has_text(value)) value.size = (uint32_t)text_head(value_text(value), 60).size;
    value_write_json(words, value);
    if (result != TIMESTAMP_UNREADABLE) {
        buffer_add_string(words, " is outside the years 1678 to 2199");
    } else if (origin->partition->stream->time_style.format) {
        buffer_printf(words, " does not fit the format %s", origin->partition->stream->time_style.format);
    } else {
        buffer_printf(words,
                      " is not a date like 2026-01-05T10:00:00Z or an epoch number; describe it with %s, "
                      "such as '%%d/%%m/%%Y %%H:%%M:%%S'",
                      time_setting(intake, "`time_format`", "--time-format"));
    }
    intake_reject(intake, origin, buffer_string(words));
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
    struct buffer *words = new_words(intake);
    time_format(words, time);
    buffer_add_string(words, " is before the watermark ");
    time_format(words, timeline->watermark);
    buffer_add_string(words,
                      policy->reject_late ? ", so it is rejected; " : ", so it counts as happening then; ");
    if (timeline->watermark > time_add(timeline->newest, -policy->lateness)) {
        buffer_add_string(words, "time had moved on while the partition was quiet: raise `idle` above the "
                                 "producer's delay, or load old data with `idle: never`");
    } else {
        buffer_add_string(words, time_setting(intake, "lateness: ", "--lateness "));
        duration_format(words, time_add(timeline->newest, -time));
        buffer_add_string(words, " would have taken it");
    }
    report(intake, &intake->lates, origin, "late", buffer_string(words));
    if (policy->reject_late) send_dead_letter(intake, origin, buffer_string(words));
}

/* False if the event goes no further. */
static bool judge(struct intake *intake, const struct origin *origin, struct decoded *event) {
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

static void report_mended(struct intake *intake, const struct origin *origin) {
    intake->settings->counts->mended++;
    origin->partition->mended++;
    report(intake, &intake->mendings, origin, "mended",
           "it is kept, with U+FFFD for bytes that are not UTF-8, null for NaN and Infinity, and escapes for "
           "raw "
           "control characters and stray backslashes");
}

static void admit(struct intake *intake, struct arrival *arrival) {
    const struct origin *origin = arrival->origin;
    struct decoded *event = &arrival->event;
    if (!intake_wants_time(intake->settings, event->time) || !judge(intake, origin, event)) return;
    event->position =
        (struct position){origin->partition->stream->index, origin->partition->number, origin->offset};
    if (event->is_mended) report_mended(intake, origin);
    intake->events++;
    origin->partition->events++;
    intake->latest = time_max(intake->latest, event->time);
    stage_emit(intake->stage,
               &(struct record){.time = event->time, .data = arrival, .size = sizeof *arrival});
}

void intake_expect(struct intake *intake, struct text lines) {
    decoder_expect(intake->decoder, lines);
}

/* The text is padded. */
static bool decode_quietly(struct intake *intake, const struct stream *stream, struct text json,
                           struct decoded *event, struct found_time *found) {
    if (!json.size || json.size > EVENT_BYTES_MAX || decoder_read(intake->decoder, json, event)) return false;
    time_find(&intake->times, stream, intake->decoder, event, found);
    return found->result == TIMESTAMP_OK;
}

bool intake_peek(struct intake *intake, const struct stream *stream, enum format format, struct text record,
                 struct timestamp *stamp) {
    struct found_time found;
    if (format == FORMAT_TEXT && cells_from_line(&intake->json, stream->parse, intake->regex, record))
        return false;
    struct text json = format == FORMAT_TEXT ? buffer_text(&intake->json) : record;
    if (!decode_quietly(intake, stream, decoder_pad(intake->decoder, json), &(struct decoded){0}, &found))
        return false;
    *stamp = found.stamp;
    return true;
}

struct timestamp intake_prepare(struct intake *intake, const struct stream *stream, struct text json,
                                struct buffer *out) {
    struct decoded event = {0};
    struct found_time found;
    bool has_time = decode_quietly(intake, stream, json, &event, &found),
         is_repeated = has_time && found.stamp.earlier != found.stamp.later;
    bool is_wanted = has_time && (is_repeated || intake_wants_time(intake->settings, found.stamp.earlier));
    if (!is_wanted || is_repeated || event.is_mended) {
        buffer_add(out, &(struct event){0}, sizeof(struct event));
        return is_wanted ? found.stamp : (struct timestamp){TIME_MIN, TIME_MIN, false};
    }
    event.time = found.stamp.earlier;
    event.json.size = 0;
    event_pack(out, &event, NULL);
    buffer_align(out);
    return found.stamp;
}

void intake_prepared(struct intake *intake, const struct origin *origin, struct text json,
                     const struct event *prepared) {
    struct arrival arrival;
    arrival.origin = origin;
    decoder_unpack(intake->decoder, prepared, &arrival.event);
    arrival.event.json = json;
    admit(intake, &arrival);
}

void intake_json(struct intake *intake, const struct origin *origin, struct text json, bool padded) {
    struct arrival arrival = {.origin = origin};
    const char *fault =
        json.size > EVENT_BYTES_MAX
            ? EVENT_TOO_LARGE
            : decoder_read(intake->decoder, padded ? json : decoder_pad(intake->decoder, json),
                           &arrival.event);
    if (fault) {
        intake_reject(intake, origin, fault);
        return;
    }
    if (find_time(intake, origin, &arrival.event)) admit(intake, &arrival);
}

void intake_message(struct intake *intake, const struct origin *origin, bool padded) {
    if (!origin->bytes.data) {
        intake->settings->counts->tombstones++;
    } else if (stream_format(origin->partition->stream, NULL) == FORMAT_TEXT) {
        intake_line(intake, origin, message_content(origin->bytes));
    } else {
        intake_json(intake, origin, message_content(origin->bytes), padded);
    }
}

/* What is not an object is left as it is, to be rejected. */
static void take_with_member(struct intake *intake, const struct origin *origin, struct text json,
                             struct text member) {
    if (!member.size || !json.size || json.data[0] != '{') {
        intake_json(intake, origin, json, false);
        return;
    }
    struct buffer *joined = &intake->joined;
    struct text rest = text_trim((struct text){json.data + 1, json.size - 1});
    joined->size = 0;
    buffer_add_string(joined, cells_are_marked(json) ? CELLS_OPENING : "{");
    buffer_add_text(joined, member);
    if (!text_is(rest, "}")) buffer_add_char(joined, ',');
    buffer_add_text(joined, rest);
    buffer_room(joined, JSON_PADDING);
    intake_json(intake, origin, buffer_text(joined), true);
}

static void take_line(struct intake *intake, const struct origin *origin, struct text line,
                      struct text member) {
    intake->parse_gave_up = false;
    const char *fault = cells_from_line(&intake->json, origin->partition->stream->parse, intake->regex, line);
    if (intake->parse_gave_up) ++*intake->settings->regexes_given_up;
    if (fault) {
        intake_reject(intake, origin, fault);
    } else {
        take_with_member(intake, origin, buffer_text(&intake->json), member);
    }
}

void intake_line(struct intake *intake, const struct origin *origin, struct text line) {
    take_line(intake, origin, line, text_of(""));
}

void intake_converted(struct intake *intake, const struct origin *origin, struct text value,
                      struct text member) {
    bool is_text = stream_format(origin->partition->stream, NULL) == FORMAT_TEXT;
    (is_text ? take_line : take_with_member)(intake, origin, message_content(value), member);
}
