/* A set of timers, earliest first: a 4-ary heap whose members know their place, so that any can be moved or
 * cancelled in logarithmic time. Zeroed sets and timers are ready for use. */
#ifndef WEIR_BASE_CONTAINERS_TIMERS_H
#define WEIR_BASE_CONTAINERS_TIMERS_H

#include <stddef.h>
#include <stdint.h>

#include "base/time/event_time.h"

/* Embedded in its owner, which must cancel it before it moves or dies. */
struct timer {
    uint32_t place; /* One more than its index in the heap; 0 when not set. */
};

struct timer_entry {
    event_time due;
    struct timer *timer;
};

struct timers {
    struct timer_entry *heap;
    size_t count, capacity;
};

void timers_fini(struct timers *timers);
/* Sets or moves the timer. TIME_MAX cancels it. */
void timers_set(struct timers *timers, struct timer *timer, event_time due);

/* TIME_MAX when none is set. */
static inline event_time timers_earliest(const struct timers *timers) {
    return timers->count ? timers->heap[0].due : TIME_MAX;
}

#endif
