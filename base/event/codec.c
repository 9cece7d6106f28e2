#include "base/event/codec.h"

void event_write(struct buffer *out, event_time time, struct position position, struct text json) {
    wire_put_signed(out, time);
    wire_put(out, position.stream);
    wire_put(out, position.partition);
    wire_put(out, position.offset);
    wire_put_text(out, json);
}

struct decoded event_read(struct wire *wire) {
    struct decoded event = {.time = wire_get_signed(wire)};
    event.position.stream = (uint32_t)wire_get(wire);
    event.position.partition = (uint32_t)wire_get(wire);
    event.position.offset = wire_get(wire);
    event.json = wire_get_text(wire);
    return event;
}
