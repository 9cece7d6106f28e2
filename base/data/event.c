#include "base/data/event.h"

void event_pack(struct buffer *out, const struct decoded *decoded, const bool *kept) {
    size_t field_count = 0, text_size = 0;
    for (size_t i = 0; i < decoded->filled_count; i++) {
        uint32_t slot = decoded->filled[i];
        if (kept && !kept[slot]) continue;
        field_count++;
        if (value_has_text(decoded->slots[slot])) text_size += decoded->slots[slot].size;
    }
    size_t json_at = sizeof(struct event) + field_count * sizeof(struct event_field);
    size_t text_at = json_at + decoded->json.size, size = text_at + text_size;

    struct event *event = buffer_extend(out, size);
    *event = (struct event){
        decoded->time, decoded->position, (uint32_t)size, (uint32_t)decoded->json.size, 0, 0, 0};
    memcpy((char *)event + json_at, decoded->json.data, decoded->json.size);
    for (size_t i = 0; event->field_count < field_count; i++) {
        uint32_t slot = decoded->filled[i];
        if (kept && !kept[slot]) continue;
        struct value value = decoded->slots[slot];
        uint64_t bits = value.big;
        if (value_has_text(value)) {
            memcpy((char *)event + text_at, value.text, value.size);
            bits = text_at;
            text_at += value.size;
        }
        event->fields[event->field_count++] =
            (struct event_field){slot, value.type, value.size, value.is_cell, bits};
    }
}

struct event *event_copy(struct pool *pool, const struct event *event) {
    struct event *copy = memcpy(pool_take(pool, event->size), event, event->size);
    copy->references = 1;
    return copy;
}
