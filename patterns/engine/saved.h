/* A matcher's keys as bytes. They name no slot, state or address: a trail is kept as the ways that it took
 * and the original events, and all else is worked out again from the rule. */
#ifndef WEIR_PATTERNS_ENGINE_SAVED_H
#define WEIR_PATTERNS_ENGINE_SAVED_H

#include "base/event/codec.h"
#include "patterns/engine/matcher.h"

struct loading {
    struct event_codec events;
    bool (*owns)(void *context, uint64_t key_hash);
    void *context;
    unsigned format; /* The checkpoint's. */
};

/* Between two events. Members are named by their serials. */
void matcher_save(struct matcher *matcher, const struct event_codec *events, struct buffer *out);
/* Takes the keys that it owns from what one matcher saved. It must have the list of active rules that that
 * one had. */
void matcher_load(struct matcher *matcher, struct wire *wire, const struct loading *loading);

/* The same two for the alerts that a late event may still take back. */
void matcher_save_absences(const struct matcher *matcher, const struct event_codec *events,
                           struct buffer *out);
void matcher_load_absences(struct matcher *matcher, struct wire *wire, const struct loading *loading);
/* And for the late events that may still forbid a match. */
void matcher_save_late_guards(const struct matcher *matcher, const struct event_codec *events,
                              struct buffer *out);
void matcher_load_late_guards(struct matcher *matcher, struct wire *wire, const struct loading *loading);

/* After the last of those calls. Until then, an event that was saved more than once is loaded once. */
void matcher_end_loading(struct matcher *matcher);

struct saved_counts {
    uint64_t serial, keys, matches;
};

/* Reads the next member's part without loading it. */
struct saved_counts matcher_count_saved(struct wire *wire);

#endif
