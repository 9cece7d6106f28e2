/* How the events that a matcher holds get into its storage, and back. */
#ifndef WEIR_PATTERNS_ENGINE_STORED_EVENTS_H
#define WEIR_PATTERNS_ENGINE_STORED_EVENTS_H

#include "patterns/engine/matcher.h"
#include "patterns/runs/workspace.h"

struct stored_events {
    struct workspace *work;
    const struct event_codec *codec;
    event_reader *read;
};

/* Returns a new reference, or fails the wire and returns NULL. */
static inline struct event *stored_event_load(const struct stored_events *events, const struct rule *rule,
                                              struct wire *wire) {
    const struct event *packed = events->read(events->codec->context, rule, wire);
    return packed ? event_copy(&events->work->pool, packed) : NULL;
}

#endif
