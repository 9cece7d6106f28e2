#include "connectors/sink/sink_record.h"

struct trailer {
    uint32_t key, body, essential, display, times;
    uint16_t kind;
    uint8_t role, may_be_retracted;
};

void sink_record_add_truncated(struct buffer *out, const struct sink_record *sink_record) {
    buffer_add(out, sink_record->body.data, sink_record->essential);
    buffer_add_string(out, ",\"truncated\":true}");
}

void sink_record_pack(struct buffer *out, const struct sink_record *sink_record) {
    struct trailer trailer = {(uint32_t)sink_record->key.size,
                              (uint32_t)sink_record->body.size,
                              (uint32_t)sink_record->essential,
                              (uint32_t)sink_record->display.size,
                              (uint32_t)sink_record->times.size,
                              sink_record->kind,
                              sink_record->role,
                              sink_record->may_be_retracted};
    buffer_add(out, sink_record->label, strlen(sink_record->label) + 1);
    buffer_add_text(out, sink_record->key);
    buffer_add_char(out, (char)sink_record->severity);
    buffer_add_text(out, sink_record->body);
    buffer_add_text(out, sink_record->display);
    buffer_add_text(out, sink_record->times);
    buffer_add(out, &sink_record->time, sizeof sink_record->time);
    buffer_add(out, &trailer, sizeof trailer);
}

struct sink_record sink_record_unpack(const struct record *record) {
    struct trailer trailer;
    event_time time = 0;
    const char *end = (const char *)record->data + record->size - sizeof trailer - sizeof time;
    memcpy(&time, end, sizeof time);
    memcpy(&trailer, end + sizeof time, sizeof trailer);
    const char *times = end - trailer.times, *display = times - trailer.display,
               *body = display - trailer.body, *severity = body - 1;
    return (struct sink_record){.label = record->data,
                                .key = {severity - trailer.key, trailer.key},
                                .body = {body, trailer.body},
                                .essential = trailer.essential,
                                .severity = (uint8_t)*severity,
                                .role = trailer.role,
                                .display = {display, trailer.display},
                                .kind = (uint8_t)trailer.kind,
                                .time = time,
                                .may_be_retracted = trailer.may_be_retracted,
                                .times = {times, trailer.times}};
}

struct text sink_record_routed_key(const struct record *record) {
    struct text key = sink_record_unpack(record).key;
    return (struct text){key.data, key.size + 1};
}

void sink_record_save(struct buffer *out, const struct sink_record *sink_record) {
    wire_put_string(out, sink_record->label);
    wire_put_text(out, sink_record->key);
    wire_put_text(out, sink_record->body);
    wire_put(out, sink_record->essential);
    wire_put(out, sink_record->severity);
    wire_put(out, sink_record->role);
    wire_put(out, sink_record->kind);
    wire_put(out, sink_record->may_be_retracted);
    wire_put_signed(out, sink_record->time);
    wire_put_text(out, sink_record->times);
    wire_put_signed(out, sink_record->logged_at);
}

bool sink_record_load(struct wire *wire, struct sink_record *sink_record) {
    *sink_record = (struct sink_record){.label = wire_get_string(wire)};
    sink_record->key = wire_get_text(wire);
    sink_record->body = wire_get_text(wire);
    sink_record->essential = wire_get(wire);
    uint64_t severity = wire_get(wire), role = wire_get(wire);
    sink_record->severity = (uint8_t)severity;
    sink_record->role = (enum sink_record_role)role;
    sink_record->kind = (uint8_t)wire_get(wire);
    sink_record->may_be_retracted = wire_get(wire);
    sink_record->time = wire_get_signed(wire);
    sink_record->times = wire_get_text(wire);
    sink_record->logged_at = wire_get_signed(wire);
    return wire_expect(wire, sink_record->essential <= sink_record->body.size && severity < SINK_SEVERITIES &&
                                 role <= SINK_RECORD_RETRACTS_EARLIER && sink_record->logged_at >= 0);
}
