#include "base/event/event.h"

/* A decimal's `size` is no text's, so the room that is reserved may be a little more than is used. */
void event_pack(struct buffer *out, const struct decoded *decoded, const bool *kept) {
    const struct value *slots = decoded->slots;
    const uint32_t *filled = decoded->filled, *end = filled + decoded->filled_count;
    size_t field_count = 0, text_room = 0;
    for (const uint32_t *slot = filled; slot < end; slot++) {
        if (kept && !kept[*slot]) continue;
        field_count++;
        text_room += slots[*slot].size;
    }
    struct text json = decoded_json(decoded);
    size_t json_at = sizeof(struct event) + field_count * sizeof(struct event_field);
    size_t size = json_at + json.size;
    struct event *event = (struct event *)buffer_room(out, size + text_room);
    memcpy((char *)event + json_at, json.data, json.size);
    for (struct event_field *field = event->fields; field < event->fields + field_count; filled++) {
        if (kept && !kept[*filled]) continue;
        const struct value *value = &slots[*filled];
        *field = (struct event_field){*filled, value->type, value->size_and_flag, value->big};
        if (value_has_text(*value)) {
            memcpy((char *)event + size, value->text, value->size);
            field->bits = size;
            size += value->size;
        }
        field++;
    }
    *event = (struct event){
        decoded->time, decoded->position, (uint32_t)size, (uint32_t)json.size, (uint32_t)field_count, 0, 0};
    out->size += size;
}

struct event *event_copy(struct pool *pool, const struct event *event) {
    struct event *copy = memcpy(pool_take(pool, event->size), event, event->size);
    copy->references = 1;
    return copy;
}
