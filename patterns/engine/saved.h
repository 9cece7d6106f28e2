/* A matcher's keys as bytes. They name no slot, state or address: a trail is kept as the ways that it took
 * and the original events, and all else is worked out again from the rule. */
#ifndef WEIR_PATTERNS_ENGINE_SAVED_H
#define WEIR_PATTERNS_ENGINE_SAVED_H

#include "base/value/wire.h"
#include "patterns/engine/matcher.h"

/* Its time, position and JSON. */
void event_save(struct buffer *out, const struct event *event);

void event_skip(struct wire *wire);

struct loading {
    /* Reads what event_save() wrote, and returns it packed until the next call; or fails the wire. */
    const struct event *(*read_event)(void *context, struct wire *wire);
    bool (*owns)(void *context, uint64_t key_hash);
    void *context;
    unsigned format; /* The checkpoint's. */
};

/* Between two events. Members are named by their serials. */
void matcher_save(struct matcher *matcher, struct buffer *out);
/* Takes the keys that it owns from what one matcher saved. It must have the roster that that one had. */
void matcher_load(struct matcher *matcher, struct wire *wire, const struct loading *loading);

/* After the last of those calls. Until then, an event that was saved more than once is loaded once. */
void matcher_end_loading(struct matcher *matcher);

struct saved_counts {
    uint64_t serial, keys, matches;
};

/* Reads the next member's part without loading it. */
struct saved_counts matcher_count_saved(struct wire *wire);

#endif
