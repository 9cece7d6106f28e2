/* The (step, event) pairs of a partial match, newest first. Trails are immutable and reference counted, so
 * matches that begin alike share their beginning:
 *
 *     a1 <- a2 <- b1
 *       \__ b1
 */
#ifndef WEIR_PATTERNS_EVAL_TRAIL_H
#define WEIR_PATTERNS_EVAL_TRAIL_H

#include "base/event/event.h"

enum { TICK_BITS = 48 };

struct trail {
    struct trail *earlier;
    struct event *event;
    uint64_t tick : TICK_BITS; /* The event's place in its key's order. */
    uint64_t step : 10;
    uint64_t way : 6; /* Which of the ways of `earlier` took the event. */
    uint32_t references;
    uint32_t length : 31;
    uint32_t marked : 1; /* Only during a walk that must come to each node once. */
};

/* Takes a reference to `event`. It does not touch `earlier`, so the caller must count the new reference to
 * that. The new trail has none yet. */
static inline struct trail *trail_extend(struct pool *pool, struct trail *earlier, uint32_t length,
                                         struct event *event, uint64_t tick, uint16_t step, uint8_t way) {
    struct trail *trail = pool_take(pool, sizeof *trail);
    *trail = (struct trail){earlier, event, tick, step, way, 0, length, false};
    event->references++;
    return trail;
}

static inline struct trail *trail_retain(struct trail *trail) {
    trail->references++;
    return trail;
}

/* Accepts NULL. */
static inline void trail_release(struct pool *pool, struct trail *trail) {
    while (trail && !--trail->references) {
        struct trail *earlier = trail->earlier;
        event_release(pool, trail->event);
        pool_give(pool, trail, sizeof *trail);
        trail = earlier;
    }
}

#endif
