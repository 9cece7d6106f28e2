#include "base/time/clock.h"

#include <time.h>

static event_time read_clock(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static event_time system_wall(const struct clock *clock) {
    (void)clock;
    return read_clock(CLOCK_REALTIME);
}

/* Unlike CLOCK_MONOTONIC, this one counts time that the machine spent suspended. */
static event_time system_steady(const struct clock *clock) {
    (void)clock;
    return read_clock(CLOCK_BOOTTIME);
}

const struct clock *clock_system(void) {
    static const struct clock system = {system_wall, system_steady};
    return &system;
}
