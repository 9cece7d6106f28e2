/* Late events that fit a guard and have ended no run. Each is kept for an hour after its delivery, since the
 * event that starts its match may be late too, on a partition whose watermark is a little further on. */
#ifndef WEIR_PATTERNS_ENGINE_LATE_GUARDS_H
#define WEIR_PATTERNS_ENGINE_LATE_GUARDS_H

#include "patterns/engine/keys.h"

struct late_guard {
    const struct version *version;
    struct text key;
    struct event *event; /* It holds a reference. */
    uint64_t gates;
    event_time delivered;

    /* The store's own. */
    GSequenceIter *place;
    GList link;
};

struct late_guards;

struct late_guards *late_guards_new(struct workspace *work, struct fast_paths *fast_paths);
void late_guards_free(struct late_guards *guards);
/* Copies the model's key, and takes a reference to its event. */
void late_guards_add(struct late_guards *guards, struct late_guard model);
void late_guards_remove(struct late_guards *guards, struct late_guard *guard);
/* Whether one of the key's would have ended the run before it came to this result. */
bool late_guards_forbid(struct late_guards *guards, const struct key_state *key,
                        const struct run_result *result);
void late_guards_expire(struct late_guards *guards, event_time time);
/* Removes those of the version. */
void late_guards_clear(struct late_guards *guards, const struct version *version);
/* NULL if there is none. The rest follow from its `link`. */
struct late_guard *late_guards_oldest(const struct late_guards *guards);

#endif
