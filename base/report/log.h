/* Lines for whoever runs the program. Any thread may write; a message is always one line. */
#ifndef WEIR_BASE_REPORT_LOG_H
#define WEIR_BASE_REPORT_LOG_H

#include <stdint.h>
#include <stdio.h>

#include "base/assert/invariant.h"
#include "base/time/clock.h"

enum log_level { LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_ERROR };

struct log {
    FILE *file;
    /* The service's log has a clock: its lines carry the time and the level, and repeats are limited. */
    const struct clock *clock;
    enum log_level least;
    bool as_json; /* Each line is an object, if this is the service's log. */
};

/* The allowance of one kind of message, used by one thread. Starts zeroed. */
struct log_limit {
    event_time period_start;
    uint32_t written;
    uint64_t withheld;
};

void log_write(const struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);
/* A warning that may recur without end. The service writes a few a minute, and says how many it withheld. */
void log_limited(const struct log *log, struct log_limit *limit, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool log_is_json(const struct log *log) {
    return log->as_json && log->clock;
}

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
