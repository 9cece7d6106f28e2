#include "connectors/source/partition.h"

#include <stdio.h>

#define PARTITION_LABELS                                                                                     \
    { "source", "topic", "partition" }

static const struct meter_family
    events = {"weir_partition_events_total", "Events taken from the partition.", METER_COUNTER,
              PARTITION_LABELS},
    late = {"weir_partition_late_total", "Events that were before the partition's watermark.", METER_COUNTER,
            PARTITION_LABELS},
    rejected = {"weir_partition_rejected_total", "Records that could not be read as events.", METER_COUNTER,
                PARTITION_LABELS},
    repaired = {"weir_partition_mended_total",
                "Events that were kept although they had bad bytes, NaN or the like.", METER_COUNTER,
                PARTITION_LABELS},
    lag = {"weir_partition_lag_records", "Records that are yet to be read.", METER_GAUGE, PARTITION_LABELS},
    watermark = {"weir_partition_watermark_timestamp_seconds", "How far the partition's time has come.",
                 METER_GAUGE, PARTITION_LABELS},
    up = {"weir_source_up", "0 while the source's broker does not answer.", METER_GAUGE, {"source"}};

struct partition_meters partition_meters_use(struct meters *meters, const struct stream *stream,
                                             const char *topic, int32_t id) {
    char number[16];
    snprintf(number, sizeof number, "%d", id);
    const char *labels[] = {stream->name, topic, number};
    struct partition_meters used = {
        meters_use(meters, &events, labels),      meters_use(meters, &late, labels),
        meters_use(meters, &rejected, labels),    meters_use(meters, &repaired, labels),
        meters_use(meters, &lag, labels),         meters_use(meters, &watermark, labels),
        disorder_meters_use(meters, stream->name)};
    meter_set(used.lag, METER_UNKNOWN);
    meter_set(used.watermark, METER_UNKNOWN);
    return used;
}

void partition_meters_leave(struct meters *meters, struct partition_meters *used) {
    struct meter *all[] = {used->events,   used->late, used->rejected,
                           used->repaired, used->lag,  used->watermark};
    for (size_t i = 0; used->events && i < COUNT_OF(all); i++) meters_leave(meters, all[i]);
    *used = (struct partition_meters){0};
}

void partition_count(struct partition *partition) {
    meter_add(partition->meters.events, partition->events);
    meter_add(partition->meters.late, partition->late);
    meter_add(partition->meters.rejected, partition->rejected);
    meter_add(partition->meters.repaired, partition->repaired);
    disorder_count(&partition->disorder, &partition->meters.disorder);
    partition->events = partition->late = partition->rejected = partition->repaired = 0;
}

struct meter *source_up_meter(struct meters *meters, const struct stream *stream) {
    return meters_use(meters, &up, &stream->name);
}
