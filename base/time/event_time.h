/* Instants and durations, both in nanoseconds. Instants count from 1970 in UTC. */
#ifndef WEIR_BASE_TIME_EVENT_TIME_H
#define WEIR_BASE_TIME_EVENT_TIME_H

#include <stdint.h>

#include "base/text/buffer.h"

typedef int64_t event_time;

/* Before and after every event. As a duration, TIME_MAX is "without limit". */
#define TIME_MIN INT64_MIN
#define TIME_MAX INT64_MAX

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Saturates. */
static inline event_time time_add(event_time time, event_time duration) {
    event_time sum = 0;
    if (duration == TIME_MAX) return TIME_MAX;
    if (__builtin_add_overflow(time, duration, &sum)) return duration > 0 ? TIME_MAX : TIME_MIN;
    return sum;
}

static inline event_time time_min(event_time a, event_time b) {
    return a < b ? a : b;
}

static inline event_time time_max(event_time a, event_time b) {
    return a > b ? a : b;
}

/* RFC 3339 in UTC, with 3 decimals, or 6 or 9 where the instant needs them. */
void time_format(struct buffer *out, event_time time);

/* Reads `250ms`, `1.5s` or `1h30m`. False if it is none, or longer than 100 years. */
bool duration_parse(struct text text, event_time *duration);
/* The form that duration_parse reads. */
void duration_format(struct buffer *out, event_time duration);

#endif
