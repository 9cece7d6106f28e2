#include "cep/operators/route/undecided.h"

#include <inttypes.h>

#include "base/value/wire.h"

enum { PATTERN_BYTES_SHOWN = 80 };

static void encode_letter(struct buffer *out, const void *event) {
    const struct dead_letter *letter = event;
    wire_put_string(out, letter->stream);
    wire_put_string(out, letter->position);
    wire_put_string(out, letter->reason);
    wire_put_text(out, letter->bytes);
}

static const void *decode_letter(struct text bytes, struct arena *arena) {
    struct wire wire = {bytes, false};
    struct dead_letter *letter = arena_alloc(arena, sizeof *letter);
    letter->stream = wire_get_string(&wire);
    letter->position = wire_get_string(&wire);
    letter->reason = wire_get_string(&wire);
    letter->bytes = wire_get_text(&wire);
    return wire.failed ? NULL : letter;
}

static const struct broadcast_type letter_type = {
    .name = "dead letter", .encode = encode_letter, .decode = decode_letter};

static void *open_relay(const void *settings, struct stage *stage, struct error *err) {
    (void)settings;
    (void)err;
    return stage;
}

static void close_relay(void *stage) {
    (void)stage;
}

static void relay(void *stage, const struct broadcast *copy, size_t count) {
    (void)count;
    dead_letter_emit(stage, copy->event);
}

static const struct subscription subscriptions[] = {{&letter_type, DELIVER_EACH, relay}, {0}};

const struct operator_type dead_letter_relay = {
    .open = open_relay, .close = close_relay, .subscriptions = subscriptions};

static void note_reason(void *context, struct text pattern, struct text subject) {
    struct undecided *undecided = context;
    struct text shown = text_head(pattern, PATTERN_BYTES_SHOWN);
    snprintf(undecided->reason, sizeof undecided->reason,
             "the regex /%.*s%s/ reached its limit of work on a text of %zu bytes", (int)shown.size,
             shown.data, shown.size < pattern.size ? "..." : "", subject.size);
}

static void count_and_log(struct undecided *undecided, const char *place) {
    undecided->shared->totals->regexes_given_up++;
    log_limited(&undecided->shared->spec->log, &undecided->limit, "%s: undecided: %s", place,
                undecided->reason);
}

void undecided_open_route(struct undecided *undecided, const struct shared *shared, struct stage *stage,
                          struct evaluator *gates) {
    *undecided = (struct undecided){.shared = shared, .stage = stage};
    regex_scratch_observe(gates->regex, (struct regex_observer){note_reason, undecided});
}

void undecided_report(struct undecided *undecided, const struct origin *origin) {
    char *place = g_strdup_printf("%s%" PRIu64, origin->partition->label, origin->place);
    count_and_log(undecided, place);
    origin_emit_dead_letter(origin, undecided->stage, undecided->reason);
    g_free(place);
}

/* An event no longer knows its line, nor its topic if a pattern found that. */
static char *place_of(const struct job_spec *spec, struct position position) {
    if (position.stream >= spec->stream_count) return g_strdup("an alert that a rule reads");
    const struct stream *stream = spec->streams[position.stream];
    for (const struct input_file *file = spec->files; file < spec->files + spec->file_count; file++) {
        if (file->stream == stream && file->partition == position.partition)
            return g_strdup_printf("%s, record %" PRIu64, strcmp(file->path, "-") ? file->path : "stdin",
                                   position.offset + 1);
    }
    for (const struct input_topic *topic = spec->topics; topic < spec->topics + spec->topic_count; topic++) {
        uint32_t first = input_partition_number(topic, 0), id = position.partition - first;
        const struct input_topic next = {.number = topic->number + 1};
        if (topic->stream == stream && !topic->pattern && id < input_partition_number(&next, 0) - first)
            return g_strdup_printf("%s[%" PRIu32 "]@%" PRIu64, topic->name, id, position.offset);
    }
    return g_strdup_printf("a topic of %s, offset %" PRIu64, stream->name, position.offset);
}

static void report_event(struct undecided *undecided, struct position position, struct text json) {
    const struct job_spec *spec = undecided->shared->spec;
    if (memcmp(&position, &undecided->last, sizeof position) == 0) return;
    undecided->last = position;
    char *place = place_of(spec, position);
    count_and_log(undecided, place);
    const char *stream = position.stream < spec->stream_count ? spec->stream_names[position.stream] : "";
    stage_broadcast(undecided->stage, &letter_type,
                    &(struct dead_letter){stream, place, undecided->reason, json});
    g_free(place);
}

void undecided_report_unplaced(struct undecided *undecided, const struct rule *rule,
                               const struct event *event, event_time delivered) {
    const struct job_spec *spec = undecided->shared->spec;
    const struct stream *stream =
        event->position.stream < spec->stream_count ? spec->streams[event->position.stream] : NULL;
    char *place = place_of(spec, event->position);
    struct buffer reason = {0};
    buffer_printf(&reason, "rule %s already holds a later event of its key", rule->ir->name);
    if (stream && stream->policy.lateness != TIME_MAX) {
        buffer_add_string(&reason, spec->live ? "; lateness: " : "; --lateness ");
        duration_format(&reason, time_add(time_add(delivered, -event->time), stream->policy.lateness));
        buffer_add_string(&reason, " would have taken it");
    }
    undecided->shared->totals->unplaced++;
    log_limited(&spec->log, &undecided->unplaced_limit, "%s: unplaced: %s", place, buffer_string(&reason));
    stage_broadcast(
        undecided->stage, &letter_type,
        &(struct dead_letter){stream ? stream->name : "", place, buffer_string(&reason), event_json(event)});
    buffer_fini(&reason);
    g_free(place);
}

static bool holds_text(const struct event *event, struct text text) {
    return (uintptr_t)text.data - (uintptr_t)event < event->size;
}

/* A condition leaves the current event undecided. An alert's text may read any event of its match. */
static void on_given_up(void *context, struct text pattern, struct text subject) {
    const struct observed *observed = context;
    const struct evaluator *evaluator = observed->evaluator;
    const struct event *event = evaluator->event;
    note_reason(observed->undecided, pattern, subject);
    for (const struct trail *trail = observed->writes_alerts ? evaluator->trail : NULL; trail;
         trail = trail->earlier) {
        if (holds_text(trail->event, subject)) event = trail->event;
    }
    if (evaluator->decoded) {
        report_event(observed->undecided, evaluator->decoded->position, decoded_json(evaluator->decoded));
    } else {
        INVARIANT(event);
        report_event(observed->undecided, event->position, event_json(event));
    }
}

void undecided_open_match(struct undecided *undecided, const struct shared *shared, struct stage *stage,
                          struct evaluator *conditions, struct evaluator *alerts, struct evaluator *gates) {
    *undecided = (struct undecided){
        .shared = shared,
        .stage = stage,
        .last = {.stream = UINT32_MAX},
        .observed = {{undecided, conditions, false}, {undecided, alerts, true}, {undecided, gates, false}}};
    for (struct observed *each = undecided->observed; each < undecided->observed + UNDECIDED_EVALUATORS_MAX;
         each++)
        regex_scratch_observe(each->evaluator->regex, (struct regex_observer){on_given_up, each});
}
