/* An event in a checkpoint: its time, its position and its JSON. It has no slots, which are decoded again. */
#ifndef WEIR_BASE_EVENT_CODEC_H
#define WEIR_BASE_EVENT_CODEC_H

#include "base/event/event.h"
#include "base/value/wire.h"

/* Given by whoever numbers the streams, to those that hold events. */
struct event_codec {
    void (*write)(void *context, struct buffer *out, const struct event *event);
    void *context;
};

void event_write(struct buffer *out, event_time time, struct position position, struct text json);
/* Fills in only those three. The JSON is borrowed from the wire. */
struct decoded event_read(struct wire *wire);

#endif
