/* A histogram of how late a source's events really are: for each, the least `lateness` that takes it on time.
 * Events that are in order need none, and are not counted. */
#ifndef WEIR_CONNECTORS_SOURCE_DISORDER_H
#define WEIR_CONNECTORS_SOURCE_DISORDER_H

#include "base/report/meters.h"
#include "base/time/event_time.h"

enum { DISORDER_BUCKETS = 16 };

/* One partition's counts, which are not yet in its source's meters. It starts zeroed. */
struct disorder {
    uint32_t counts[DISORDER_BUCKETS];
    bool has_counts;
};

struct disorder_meters {
    struct meter *buckets[DISORDER_BUCKETS];
};

void disorder_add(struct disorder *disorder, event_time lateness);
/* They are never left, since the source outlasts its partitions. */
struct disorder_meters disorder_meters_use(struct meters *meters, const char *source);
/* Moves the counts into the meters. */
void disorder_count(struct disorder *disorder, const struct disorder_meters *meters);

#endif
