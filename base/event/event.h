/* An event in its two forms: just decoded, with a slot for every field, and packed, to be sent or kept.
 *
 * A decoded event that did not come as JSON is written as JSON only if someone asks, and most are dropped by
 * routing before anyone does. A packed event always has its JSON. It goes to other nodes, to disk and into
 * checkpoints, where the CSV header or the Avro schema that its bytes would need is not at hand. */
#ifndef WEIR_BASE_EVENT_EVENT_H
#define WEIR_BASE_EVENT_EVENT_H

#include "base/event/schema.h"
#include "base/memory/pool.h"
#include "base/value/value.h"

/* Where an event came from. Events of one time are ordered by these, in this order. */
struct position {
    uint32_t stream; /* The streams' index, in the order that they were given. */
    uint32_t partition;
    uint64_t offset; /* Kafka's, or the number of records before this one in its file. */
};

/* Writes the JSON of the event that was decoded last. */
struct renderer {
    struct text (*render)(void *context);
    void *context;
};

/* Everything in it is borrowed from the decoder, until the next event. */
struct decoded {
    event_time time;
    struct position position;
    struct text json;
    const struct renderer *renderer; /* If this is set, `json` is not. */
    const struct value *slots;
    const uint32_t *filled; /* The slots that are not null. */
    size_t filled_count;
    bool is_repaired; /* It came with bad bytes or the like, which `json` no longer has. */
};

static inline struct text decoded_json(const struct decoded *event) {
    return event->renderer ? event->renderer->render(event->renderer->context) : event->json;
}

struct event_field {
    uint32_t slot : 24, type : 8;
    uint32_t size_and_flag;
    uint64_t bits; /* The value, or where its text starts in the event. */
};

/* One block with no pointers, immutable but for `references` and `marked`, which belong to the task that
 * keeps it:
 *
 *     | header | kept fields | JSON | the fields' texts |
 */
struct event {
    event_time time;
    struct position position;
    uint32_t size, json_size, field_count;
    uint32_t references : 31, marked : 1;
    struct event_field fields[];
};

/* Appends the packed form, with the slots that are `kept`, or with all if that is NULL. The buffer's size
 * must be a multiple of 8. */
void event_pack(struct buffer *out, const struct decoded *decoded, const bool *kept);

/* A copy with one reference. */
struct event *event_copy(struct pool *pool, const struct event *event);

static inline void event_release(struct pool *pool, struct event *event) {
    INVARIANT(event->references > 0);
    if (!--event->references) pool_give(pool, event, event->size);
}

static inline struct text event_json(const struct event *event) {
    return (struct text){(const char *)(event->fields + event->field_count), event->json_size};
}

static inline struct value event_field_value(const struct event *event, const struct event_field *field) {
    struct value value = {.type = field->type, .size_and_flag = field->size_and_flag, .big = field->bits};
    if (value_has_text(value)) value.text = (const char *)event + field->bits;
    return value;
}

static inline struct value event_get(const struct event *event, uint32_t slot) {
    for (const struct event_field *field = event->fields; field < event->fields + event->field_count;
         field++) {
        if (field->slot == slot) return event_field_value(event, field);
    }
    return value_null();
}

#endif
