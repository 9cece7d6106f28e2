#include "connectors/sink/sink_record.h"

struct trailer {
    uint32_t key, body, essential, display;
    uint16_t severity, role;
};

void parcel_pack(struct buffer *out, const struct parcel *parcel) {
    struct trailer trailer = {(uint32_t)parcel->key.size,
                              (uint32_t)parcel->body.size,
                              (uint32_t)parcel->essential,
                              (uint32_t)parcel->display.size,
                              parcel->severity,
                              parcel->role};
    buffer_add(out, parcel->label, strlen(parcel->label) + 1);
    buffer_add_text(out, parcel->key);
    buffer_add_text(out, parcel->body);
    buffer_add_text(out, parcel->display);
    buffer_add(out, &trailer, sizeof trailer);
}

struct parcel parcel_unpack(const struct record *record) {
    struct trailer trailer;
    const char *end = (const char *)record->data + record->size - sizeof trailer;
    memcpy(&trailer, end, sizeof trailer);
    const char *display = end - trailer.display, *body = display - trailer.body;
    return (struct parcel){record->data,
                           {body - trailer.key, trailer.key},
                           {body, trailer.body},
                           trailer.essential,
                           {(uint8_t)trailer.severity, trailer.role, {display, trailer.display}}};
}
