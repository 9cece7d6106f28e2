/* The time of day, behind an interface so that tests can set it. */
#ifndef WEIR_BASE_TIME_CLOCK_H
#define WEIR_BASE_TIME_CLOCK_H

#include "base/time/event_time.h"

struct clock {
    event_time (*wall)(const struct clock *clock);
    /* Never jumps; only differences mean anything. */
    event_time (*steady)(const struct clock *clock);
};

const struct clock *clock_system(void);

static inline event_time clock_wall(const struct clock *clock) {
    return clock->wall(clock);
}

static inline event_time clock_steady(const struct clock *clock) {
    return clock->steady(clock);
}

#endif
