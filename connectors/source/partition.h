/* A file, or a partition of a topic, and the meters that show how far it has been read. */
#ifndef WEIR_CONNECTORS_SOURCE_PARTITION_H
#define WEIR_CONNECTORS_SOURCE_PARTITION_H

#include "base/report/meters.h"
#include "connectors/source/disorder.h"
#include "connectors/source/stream.h"

struct partition_meters {
    struct meter *events, *late, *rejected, *repaired, *lag, *watermark;
    struct disorder_meters disorder;
};

struct partition {
    const struct stream *stream;
    uint32_t number;
    const char *label; /* With a line number or an offset after it, it names a place. */
    struct timeline timeline;
    struct straggling straggling;
    struct partition_meters meters;
    int64_t events, late, rejected, repaired; /* Not yet in the meters. */
    struct disorder disorder;
};

/* `topic` is a file's path, and `id` is -1 for a topic whose partitions are not known. The lag and the
 * watermark start unknown. */
struct partition_meters partition_meters_use(struct meters *meters, const struct stream *stream,
                                             const char *topic, int32_t id);
/* Accepts zeroed ones, and zeroes them. */
void partition_meters_leave(struct meters *meters, struct partition_meters *used);
/* Moves the counts into the meters. */
void partition_count(struct partition *partition);
/* It is 1 while the stream's input can be reached. */
struct meter *source_up_meter(struct meters *meters, const struct stream *stream);

#endif
