#include "connectors/source/disorder.h"

#include <inttypes.h>
#include <stdio.h>

static const event_time bounds[DISORDER_BUCKETS] = {10 * MILLISECOND,
                                                    100 * MILLISECOND,
                                                    500 * MILLISECOND,
                                                    SECOND,
                                                    2 * SECOND,
                                                    5 * SECOND,
                                                    10 * SECOND,
                                                    30 * SECOND,
                                                    MINUTE,
                                                    2 * MINUTE,
                                                    5 * MINUTE,
                                                    15 * MINUTE,
                                                    HOUR,
                                                    6 * HOUR,
                                                    DAY,
                                                    TIME_MAX};

static const struct meter_family family = {
    "weir_source_disordered_events_total",
    "Events that needed a lateness of up to so many milliseconds, and more than the bound before.",
    METER_COUNTER,
    {"source", "up_to_ms"}};

void disorder_add(struct disorder *disorder, event_time lateness) {
    size_t bucket = 0;
    while (lateness > bounds[bucket]) bucket++;
    disorder->counts[bucket]++;
    disorder->has_counts = true;
}

struct disorder_meters disorder_meters_use(struct meters *meters, const char *source) {
    struct disorder_meters used;
    for (size_t i = 0; i < DISORDER_BUCKETS; i++) {
        char bound[24] = "+Inf";
        if (bounds[i] != TIME_MAX) snprintf(bound, sizeof bound, "%" PRId64, bounds[i] / MILLISECOND);
        used.buckets[i] = meters_use(meters, &family, (const char *[]){source, bound});
    }
    return used;
}

void disorder_count(struct disorder *disorder, const struct disorder_meters *meters) {
    if (!disorder->has_counts) return;
    for (size_t i = 0; i < DISORDER_BUCKETS; i++) meter_add(meters->buckets[i], disorder->counts[i]);
    *disorder = (struct disorder){0};
}
