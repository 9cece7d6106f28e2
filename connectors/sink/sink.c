#include "connectors/sink/sink.h"

static const struct meter_family FAMILIES[] = {
    {"weir_sink_delivered_total", "Alerts that the destination has taken.", METER_COUNTER, {"sink"}},
    {"weir_sink_failures_total", "Attempts to deliver that failed.", METER_COUNTER, {"sink"}},
    {"weir_sink_dropped_total", "Alerts that were given up.", METER_COUNTER, {"sink"}},
    {"weir_sink_undelivered_alerts", "Alerts that wait for delivery.", METER_GAUGE, {"sink"}},
    {"weir_sink_undelivered_bytes", "The size of the alerts that wait.", METER_GAUGE, {"sink"}},
    {"weir_sink_oldest_timestamp_seconds",
     "Since when the oldest undelivered alert has waited.",
     METER_GAUGE,
     {"sink"}},
    {"weir_sink_up",
     "0 from a failed attempt until the destination answers again, otherwise 1.",
     METER_GAUGE,
     {"sink"}},
    {"weir_sink_limit_bytes", "The most memory that undelivered alerts may take.", METER_GAUGE, {"sink"}},
    {"weir_sink_parked_alerts",
     "Alerts that were refused, and are kept to be sent again.",
     METER_GAUGE,
     {"sink"}}};

/* The families are in the order of the struct's members. */
struct sink_meters sink_meters_of(const struct stage *stage, const struct sink_options *options) {
    struct meter *all[COUNT_OF(FAMILIES)];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = meters_use(stage_meters(stage), &FAMILIES[i], &options->name);
    struct sink_meters meters = {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]};
    meter_set(meters.oldest, METER_UNKNOWN);
    meter_set(meters.limit, (int64_t)options->bytes_max);
    meter_set(meters.up, 1);
    return meters;
}

void sink_show_undelivered(const struct sink_meters *meters, size_t count, size_t bytes, event_time oldest) {
    meter_set(meters->oldest, oldest);
    meter_set(meters->undelivered, (int64_t)count);
    meter_set(meters->undelivered_bytes, (int64_t)bytes);
}
