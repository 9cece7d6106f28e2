#include "connectors/sink/sink.h"

static const struct meter_family
    DELIVERED = {"weir_sink_delivered_total",
                 "Alerts that the destination has taken.",
                 METER_COUNTER,
                 {"sink"}},
    FAILURES = {"weir_sink_failures_total", "Attempts to deliver that failed.", METER_COUNTER, {"sink"}},
    DROPPED = {"weir_sink_dropped_total",
               "Alerts that the destination refused for good.",
               METER_COUNTER,
               {"sink"}},
    UNDELIVERED = {"weir_sink_undelivered_alerts", "Alerts that wait for delivery.", METER_GAUGE, {"sink"}},
    UNDELIVERED_BYTES = {"weir_sink_undelivered_bytes",
                         "The size of the alerts that wait.",
                         METER_GAUGE,
                         {"sink"}},
    OLDEST = {"weir_sink_oldest_timestamp_seconds",
              "Since when the oldest undelivered alert has waited.",
              METER_GAUGE,
              {"sink"}},
    LIMIT = {"weir_sink_limit_bytes", "The undelivered size at which reading waits.", METER_GAUGE, {"sink"}},
    UP = {"weir_sink_up",
          "0 from a failed attempt until the destination answers again, otherwise 1.",
          METER_GAUGE,
          {"sink"}};

struct sink_meters sink_meters_of(const struct stage *stage, const struct sink_terms *terms) {
    struct meters *all = stage_meters(stage);
    const char *const *name = &terms->name;
    struct sink_meters meters = {meters_use(all, &DELIVERED, name),
                                 meters_use(all, &FAILURES, name),
                                 meters_use(all, &DROPPED, name),
                                 meters_use(all, &UNDELIVERED, name),
                                 meters_use(all, &UNDELIVERED_BYTES, name),
                                 meters_use(all, &OLDEST, name),
                                 meters_use(all, &UP, name)};
    meter_set(meters.oldest, METER_UNKNOWN);
    meter_set(meters_use(all, &LIMIT, name), (int64_t)terms->bytes_max);
    meter_set(meters.up, 1);
    return meters;
}

void sink_count_delivered(const struct sink_meters *meters, size_t count) {
    meter_add(meters->delivered, (int64_t)count);
    meter_set(meters->up, 1);
}

void sink_count_failure(const struct sink_meters *meters) {
    meter_add(meters->failures, 1);
    meter_set(meters->up, 0);
}

void sink_count_dropped(const struct sink_meters *meters, const struct sink_terms *terms) {
    meter_add(meters->dropped, 1);
    ++*terms->dropped;
}

void sink_show_undelivered(const struct sink_meters *meters, size_t count, size_t bytes, event_time oldest) {
    meter_set(meters->oldest, oldest);
    meter_set(meters->undelivered, (int64_t)count);
    meter_set(meters->undelivered_bytes, (int64_t)bytes);
}
