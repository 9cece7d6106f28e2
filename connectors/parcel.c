#include "connectors/parcel.h"

struct sizes {
    uint32_t key, body, essential, display;
};

void parcel_pack(struct buffer *out, const struct parcel *parcel) {
    struct sizes sizes = {(uint32_t)parcel->key.size, (uint32_t)parcel->body.size,
                          (uint32_t)parcel->essential, (uint32_t)parcel->display.size};
    buffer_add(out, parcel->label, strlen(parcel->label) + 1);
    buffer_add_text(out, parcel->key);
    buffer_add_text(out, parcel->body);
    buffer_add_text(out, parcel->display);
    buffer_add(out, &sizes, sizeof sizes);
}

struct parcel parcel_unpack(const struct record *record) {
    struct sizes sizes;
    const char *end = (const char *)record->data + record->size - sizeof sizes;
    memcpy(&sizes, end, sizeof sizes);
    const char *display = end - sizes.display, *body = display - sizes.body;
    return (struct parcel){record->data,
                           {body - sizes.key, sizes.key},
                           {body, sizes.body},
                           sizes.essential,
                           {display, sizes.display}};
}
