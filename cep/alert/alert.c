#include "cep/alert/alert.h"

#include <endian.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "base/value/wire.h"
#include "cep/spec/sinks.h"
#include "connectors/format/cells.h"
#include "connectors/sink/sink_record.h"
#include "patterns/route/key.h"

void alert_writer_init(struct alert_writer *writer, const struct job_spec *spec) {
    *writer = (struct alert_writer){.spec = spec, .order = spec->live ? NULL : incident_order_new()};
    evaluator_init(&writer->evaluator);
}

void alert_writer_fini(struct alert_writer *writer) {
    evaluator_fini(&writer->evaluator);
    incident_order_free(writer->order);
    free(writer->taken);
    struct buffer *buffers[] = {&writer->message, &writer->fields, &writer->identity,   &writer->body,
                                &writer->display, &writer->times,  &writer->sink_record};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
}

const char *alert_kind(const struct match *match) {
    static const char *const kinds[] = {"match", "timeout", "resolved", "retracted"};
    return kinds[match->kind];
}

const char *alert_reason(const struct match *match) {
    static const char *const reasons[] = {"condition", "no_data", "disabled", "deleted", "changed"};
    return reasons[match->reason];
}

static int by_step(const void *left, const void *right) {
    const struct trail *a = *(const struct trail *const *)left, *b = *(const struct trail *const *)right;
    return a->step != b->step ? a->step - b->step : (a->tick > b->tick) - (a->tick < b->tick);
}

static void list_pairs(struct alert_writer *writer, const struct trail *trail) {
    bool in_order = true;
    writer->taken_count = trail->length;
    writer->taken =
        alloc_reserve(writer->taken, &writer->taken_capacity, trail->length, sizeof(struct trail *));
    for (; trail; trail = trail->earlier) {
        writer->taken[trail->length - 1] = trail;
        in_order &= !trail->earlier || trail->earlier->step <= trail->step;
    }
    if (!in_order) qsort(writer->taken, writer->taken_count, sizeof(struct trail *), by_step);
}

static void write_message(struct alert_writer *writer, const struct match *match) {
    const struct rule_ir *rule = match->rule->ir;
    const struct expr *template = match->kind == MATCH_TIMEOUT ? rule->timeout_alert : rule->alert;
    if (!template) buffer_add_string(&writer->message, rule->name);
    for (size_t i = 0; template && i < template->count; i++)
        value_write_plain(&writer->message, evaluate(&writer->evaluator, template->operands[i]));
}

/* What the matcher keeps of an alert that may be taken back. Checkpoints hold it. */
struct receipt {
    struct text id, memo;
};

static struct receipt read_receipt(const struct match *match) {
    struct wire wire = {buffer_text(match->receipt), false};
    struct text id = wire_get_text(&wire);
    return (struct receipt){id, wire.rest};
}

/* ---- Ids. Receivers drop repeats by them, so these bytes must not change between releases. */

static void add_number(struct buffer *identity, uint64_t number) {
    number = htole64(number);
    buffer_add(identity, &number, sizeof number);
}

XXH128_hash_t alert_add_digest(struct buffer *out, struct text identity) {
    XXH128_hash_t digest = XXH3_128bits(identity.data, identity.size);
    buffer_add_hex(out, digest.high64);
    buffer_add_hex(out, digest.low64);
    return digest;
}

static void identify_incident(struct buffer *identity, const struct rule *rule, struct text key) {
    identity->size = 0;
    buffer_add(identity, rule->ir->name, strlen(rule->ir->name) + 1);
    buffer_add_text(identity, key);
}

static void identify_alert(struct alert_writer *writer, const struct match *match) {
    struct buffer *identity = &writer->identity;
    identify_incident(identity, match->rule, match->key);
    add_number(identity, match->rule->version);
    add_number(identity, match->kind);
    add_number(identity, (uint64_t)match->time);
    if (match->kind == MATCH_RETRACTED) buffer_add_text(identity, read_receipt(match).id);
    if (match->kind == MATCH_RESOLVED || match->delayed.size)
        add_number(identity, match->trail->event->position.offset);
    for (size_t i = 0; i < writer->taken_count; i++) {
        struct position position = writer->taken[i]->event->position;
        const char *stream = writer->evaluator.stream_names[position.stream];
        buffer_add(identity, stream, strlen(stream) + 1);
        add_number(identity, (uint64_t)writer->taken[i]->step << 32 | position.partition);
        add_number(identity, position.offset);
    }
}

/* ---- Memos, which the matcher keeps of an alert that opens an incident or is delayed. Checkpoints hold
 * them. */

struct memo {
    struct text message, fields;
    event_time time;
    uint8_t severity;
    struct text events; /* Only of one that is delayed. */
};

static void write_memo(struct buffer *out, struct memo memo) {
    wire_put_text(out, memo.message);
    wire_put_text(out, memo.fields);
    wire_put_signed(out, memo.time);
    wire_put(out, memo.severity);
    buffer_add_text(out, memo.events);
}

static struct memo read_memo(struct text bytes) {
    struct wire wire = {bytes, false};
    struct memo memo = {.message = wire_get_text(&wire)};
    memo.fields = wire_get_text(&wire);
    memo.time = wire_get_signed(&wire);
    memo.severity = (uint8_t)(wire_get(&wire) % SEVERITY_COUNT);
    memo.events = wire.rest;
    return memo;
}

/* ---- JSON. */

static void add_member_name(struct buffer *out, const char *name, size_t index) {
    if (index) buffer_add_char(out, ',');
    escape_json(out, text_of(name));
    buffer_add_char(out, ':');
}

/* Valid JSON has line breaks only between its tokens. */
static void add_on_one_line(struct buffer *out, struct text json) {
    size_t start = out->size;
    cells_unmark(out, json);
    char *copy = out->data + start, *end = out->data + out->size;
    for (char *at = copy; (at = memchr(at, '\n', (size_t)(end - at)));) *at = ' ';
    for (char *at = copy; (at = memchr(at, '\r', (size_t)(end - at)));) *at = ' ';
}

static void write_pairs(struct alert_writer *writer, const struct rule *rule) {
    struct buffer *out = &writer->body;
    for (size_t i = 0; i < writer->taken_count; i++) {
        const struct trail *pair = writer->taken[i];
        if (i && pair->step == writer->taken[i - 1]->step) {
            buffer_add_char(out, ',');
        } else {
            if (i) buffer_add_char(out, ']');
            add_member_name(out, rule->steps[pair->step].name, i);
            buffer_add_char(out, '[');
        }
        add_on_one_line(out, event_json(pair->event));
    }
    if (writer->taken_count) buffer_add_char(out, ']');
}

/* Whether it ends an earlier alert. */
static bool ends_another(const struct match *match) {
    return match->kind == MATCH_RESOLVED || match->kind == MATCH_RETRACTED;
}

/* The members of `events`. */
static void write_events(struct alert_writer *writer, const struct match *match) {
    struct buffer *out = &writer->body;
    if (match->delayed.size) {
        buffer_add_text(out, read_memo(match->delayed).events);
    } else if (!ends_another(match)) {
        write_pairs(writer, match->rule);
    } else if (!match->at_deadline) {
        buffer_printf(out, "\"%s\":[", alert_kind(match));
        add_on_one_line(out, event_json(match->trail->event));
        buffer_add_char(out, ']');
    }
}

static void write_fields(struct alert_writer *writer, const struct rule_ir *rule) {
    for (size_t i = 0; i < rule->field_count; i++) {
        add_member_name(&writer->fields, rule->fields[i].name, i);
        value_write_json(&writer->fields, evaluate(&writer->evaluator, rule->fields[i].expr));
    }
}

/* A resolved or retracted alert repeats the message and fields of the one that it ends. Returns the severity
 * to route by, which is then also that one's: both go to the same sinks. */
static uint8_t gather(struct alert_writer *writer, const struct match *match) {
    if (ends_another(match) || match->delayed.size) {
        struct memo memo = read_memo(match->kind == MATCH_RESOLVED    ? buffer_text(match->memo)
                                     : match->kind == MATCH_RETRACTED ? read_receipt(match).memo
                                                                      : match->delayed);
        buffer_add_text(&writer->message, memo.message);
        buffer_add_text(&writer->fields, memo.fields);
        writer->taken_count = 0;
        if (ends_another(match)) return memo.severity;
    } else {
        list_pairs(writer, match->trail);
        write_message(writer, match);
        write_fields(writer, match->rule->ir);
    }
    return severity_rank(match->rule->ir->severity);
}

static enum sink_record_role role_of(const struct match *match) {
    if (match->kind == MATCH_RESOLVED) return SINK_RECORD_CLOSES;
    if (match->kind == MATCH_RETRACTED)
        return match->closes ? SINK_RECORD_RETRACTS : SINK_RECORD_RETRACTS_EARLIER;
    return match->memo ? SINK_RECORD_OPENS : SINK_RECORD_STANDS_ALONE;
}

static void write_values(struct buffer *out, const struct rule_ir *rule, struct text key, struct text message,
                         struct text fields) {
    buffer_add_string(out, ",\"key\":{");
    for (size_t i = 0; i < rule->key_count; i++) {
        add_member_name(out, rule->keys[i].name, i);
        escape_json(out, key_next_part(&key));
    }
    buffer_add_string(out, "},\"message\":");
    escape_json(out, message);
    buffer_add_string(out, ",\"fields\":{");
    buffer_add_text(out, fields);
    buffer_add_char(out, '}');
}

void alert_add_time(struct buffer *out, event_time time) {
    if (time == TIME_MIN || time == TIME_MAX) {
        buffer_add_string(out, "null");
    } else {
        value_write_json(out, value_of(VALUE_TIME, time));
    }
}

void alert_write_incident(struct buffer *out, const struct rule *rule, struct text key, struct text memo) {
    struct memo opening = read_memo(memo);
    struct buffer identity = {0};
    identify_incident(&identity, rule, key);
    buffer_add_string(out, "{\"incident\":\"");
    alert_add_digest(out, buffer_text(&identity));
    buffer_printf(out, "\",\"rule\":\"%s\",\"severity\":\"%s\",\"opened_at\":", rule->ir->name,
                  rule->ir->severity);
    alert_add_time(out, opening.time);
    write_values(out, rule->ir, key, opening.message, opening.fields);
    buffer_add_char(out, '}');
    buffer_fini(&identity);
}

/* Returns where the incident starts. */
static size_t write_heading(struct alert_writer *writer, const struct match *match) {
    struct buffer *out = &writer->body;
    buffer_add_string(out, "{\"id\":\"");
    identify_alert(writer, match);
    XXH128_hash_t id = alert_add_digest(out, buffer_text(&writer->identity));
    writer->id[0] = id.high64;
    writer->id[1] = id.low64;
    buffer_add_string(out, "\",\"incident\":\"");
    size_t incident_at = out->size;
    identify_incident(&writer->identity, match->rule, match->key);
    alert_add_digest(out, buffer_text(&writer->identity));
    buffer_add_string(out, "\",\"rule\":");
    escape_json(out, text_of(match->rule->ir->name));
    buffer_add_string(out, ",\"version\":\"");
    buffer_add_hex(out, match->rule->version);
    buffer_add_string(out, "\",\"kind\":\"");
    buffer_add_string(out, alert_kind(match));
    buffer_add_string(out, "\",\"severity\":\"");
    buffer_add_string(out, match->rule->ir->severity);
    buffer_add_string(out, "\",\"time\":\"");
    time_format(out, match->time);
    buffer_add_char(out, '"');
    return incident_at;
}

/* Deadlines come first, then late alerts by their own times, then input events, then derived events, and last
 * what updates and switches bring about. */
static uint64_t rank_of(const struct alert_writer *writer, const struct match *match) {
    enum { OF_DEADLINE, OF_LATE, OF_EVENT, CAUSE_SHIFT = 62, STREAM_MAX = (1 << 30) - 1 };
    if (match->follows_update) return UINT64_MAX;
    if (match->is_late)
        return (uint64_t)OF_LATE << CAUSE_SHIFT | ((uint64_t)match->time ^ UINT64_C(1) << 63) >> 2;
    struct position last = match->trail->event->position;
    uint32_t stream = last.stream < writer->spec->stream_count ? last.stream : STREAM_MAX;
    return (uint64_t)(match->at_deadline ? OF_DEADLINE : OF_EVENT) << CAUSE_SHIFT | (uint64_t)stream << 32 |
           last.partition;
}

/* The API shows them beside the events, which have them in any field and form. */
static struct text write_times(struct alert_writer *writer) {
    event_time previous = 0;
    writer->times.size = 0;
    for (size_t i = 0; writer->spec->live && i < writer->taken_count; i++) {
        event_time time = writer->taken[i]->event->time;
        wire_put_signed(&writer->times, (int64_t)((uint64_t)time - (uint64_t)previous));
        previous = time;
    }
    return buffer_text(&writer->times);
}

struct record alert_write(struct alert_writer *writer, const struct match *match) {
    enum { DIGEST_DIGITS = 32 };
    writer->message.size = writer->body.size = writer->display.size = writer->sink_record.size = 0;
    writer->evaluator.now = match->now;
    writer->evaluator.delivered = match->delivered;
    writer->evaluator.trail = match->trail;
    writer->evaluator.event = match->trail->event;
    writer->evaluator.window = match->window;
    writer->evaluator.previous = match->previous;
    writer->fields.size = 0;
    uint8_t severity = gather(writer, match);
    size_t incident_at = write_heading(writer, match);
    write_values(&writer->body, match->rule->ir, match->key, buffer_text(&writer->message),
                 buffer_text(&writer->fields));
    if (match->suppressed)
        buffer_printf(&writer->body, ",\"suppressed\":%llu", (unsigned long long)match->suppressed);
    if (match->kind == MATCH_RESOLVED)
        buffer_printf(&writer->body, ",\"reason\":\"%s\"", alert_reason(match));
    if (match->is_late) buffer_add_string(&writer->body, ",\"late\":true");
    if (match->kind == MATCH_RETRACTED) {
        buffer_add_string(&writer->body, ",\"retracts\":");
        escape_json(&writer->body, read_receipt(match).id);
    } else if (match->receipt) {
        wire_put_text(match->receipt, (struct text){writer->body.data + strlen("{\"id\":\""), DIGEST_DIGITS});
        write_memo(
            match->receipt,
            (struct memo){
                buffer_text(&writer->message), buffer_text(&writer->fields), match->time, severity, {"", 0}});
    }
    size_t essential = writer->body.size;
    buffer_add_string(&writer->body, ",\"events\":{");
    size_t events_at = writer->body.size;
    write_events(writer, match);
    if (match->memo && match->kind != MATCH_RESOLVED)
        write_memo(match->memo, (struct memo){buffer_text(&writer->message),
                                              buffer_text(&writer->fields),
                                              match->time,
                                              severity,
                                              {writer->body.data + events_at,
                                               match->is_delayed ? writer->body.size - events_at : 0}});
    buffer_add_string(&writer->body, "}}");
    if (writer->spec->readable) alert_display(writer, match);
    evaluator_forget(&writer->evaluator);
    /* The event that ends an alert is no step's, so it has no part in the id or the display. */
    if (ends_another(match) && !match->at_deadline) list_pairs(writer, match->trail);

    struct sink_record sink_record = {match->rule->ir->name,
                                      {writer->body.data + incident_at, DIGEST_DIGITS},
                                      buffer_text(&writer->body),
                                      essential,
                                      {severity, role_of(match), buffer_text(&writer->display), match->kind,
                                       match->time, match->receipt && !ends_another(match),
                                       write_times(writer)},
                                      .sequence = 0};
    sink_record_pack(&writer->sink_record, &sink_record);
    return (struct record){match->is_late ? match->delivered : match->time,
                           {rank_of(writer, match),
                            match->kind == MATCH_RETRACTED
                                ? UINT64_MAX
                                : match->trail->event->position.offset * 2 + (match->kind != MATCH_RESOLVED)},
                           writer->sink_record.data,
                           writer->sink_record.size};
}
