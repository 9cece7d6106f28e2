/* A set of timers, earliest first, any of which can be moved or cancelled.
 *
 * Most are set for one of a few durations from a time that only rises. Each such duration has a lane, a queue
 * that is in order by itself, so those timers cost constant time. The others go to a 4-ary heap. Zeroed sets
 * and timers are ready for use. */
#ifndef WEIR_BASE_TIME_TIMERS_H
#define WEIR_BASE_TIME_TIMERS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/time/event_time.h"

enum { TIMER_LANES = 16, TIMER_UNSET = 0, TIMER_IN_HEAP = 1, TIMER_IN_FIRST_LANE = 2 };

/* Embedded in its owner, which must cancel it before it moves or dies. */
struct timer {
    uint32_t home, place;
};

struct timer_entry {
    event_time due;
    struct timer *timer; /* NULL in a lane, where one has been cancelled. */
};

/* A ring, whose first entry is never a cancelled one. Places count on, and wrap around at 2^32. */
struct timer_lane {
    event_time duration;
    struct timer_entry *entries;
    uint32_t first, end, mask, cancelled;
};

struct timers {
    struct timer_entry *heap;
    size_t count, capacity;
    size_t lane_count;
    struct timer_lane lanes[TIMER_LANES];
};

void timers_fini(struct timers *timers);
/* Sets or moves the timer. TIME_MAX cancels it. */
void timers_set(struct timers *timers, struct timer *timer, event_time due);
/* The same for `now` + `duration`. */
void timers_set_after(struct timers *timers, struct timer *timer, event_time now, event_time duration);

static inline bool timer_is_set(const struct timer *timer) {
    return timer->home != TIMER_UNSET;
}

/* TIME_MAX if it is not set. */
event_time timers_due(const struct timers *timers, const struct timer *timer);

/* Its `due` is TIME_MAX when none is set. */
static inline struct timer_entry timers_first(const struct timers *timers) {
    struct timer_entry first = timers->count ? timers->heap[0] : (struct timer_entry){TIME_MAX, NULL};
    for (const struct timer_lane *lane = timers->lanes; lane < timers->lanes + timers->lane_count; lane++) {
        if (lane->first != lane->end && lane->entries[lane->first & lane->mask].due < first.due)
            first = lane->entries[lane->first & lane->mask];
    }
    return first;
}

/* For prefetching: a timer that fires some `distance` places after the first one, or NULL. */
static inline struct timer *timers_behind(const struct timers *timers, const struct timer *first,
                                          uint32_t distance) {
    if (first->home < TIMER_IN_FIRST_LANE) return NULL;
    const struct timer_lane *lane = &timers->lanes[first->home - TIMER_IN_FIRST_LANE];
    return lane->end - lane->first > distance ? lane->entries[(lane->first + distance) & lane->mask].timer
                                              : NULL;
}

#endif
