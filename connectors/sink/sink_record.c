#include "connectors/sink/sink_record.h"

struct trailer {
    uint32_t key, body, essential, display;
    uint8_t severity, kind, role, may_be_retracted;
};

void sink_record_pack(struct buffer *out, const struct sink_record *sink_record) {
    struct trailer trailer = {(uint32_t)sink_record->key.size,
                              (uint32_t)sink_record->body.size,
                              (uint32_t)sink_record->essential,
                              (uint32_t)sink_record->display.size,
                              sink_record->severity,
                              sink_record->kind,
                              sink_record->role,
                              sink_record->may_be_retracted};
    buffer_add(out, sink_record->label, strlen(sink_record->label) + 1);
    buffer_add_text(out, sink_record->key);
    buffer_add_text(out, sink_record->body);
    buffer_add_text(out, sink_record->display);
    buffer_add(out, &sink_record->time, sizeof sink_record->time);
    buffer_add(out, &trailer, sizeof trailer);
}

struct sink_record sink_record_unpack(const struct record *record) {
    struct trailer trailer;
    event_time time = 0;
    const char *end = (const char *)record->data + record->size - sizeof trailer - sizeof time;
    memcpy(&time, end, sizeof time);
    memcpy(&trailer, end + sizeof time, sizeof trailer);
    const char *display = end - trailer.display, *body = display - trailer.body;
    return (struct sink_record){record->data,
                                {body - trailer.key, trailer.key},
                                {body, trailer.body},
                                trailer.essential,
                                {trailer.severity,
                                 trailer.role,
                                 {display, trailer.display},
                                 trailer.kind,
                                 time,
                                 trailer.may_be_retracted}};
}
