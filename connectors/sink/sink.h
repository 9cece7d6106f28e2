/* What all sinks have in common: their terms, and the meters that they keep. */
#ifndef WEIR_CONNECTORS_SINK_SINK_H
#define WEIR_CONNECTORS_SINK_SINK_H

#include <stdatomic.h>

#include "base/report/log.h"
#include "streams/api/operator.h"

struct sink_terms {
    const char *name; /* In meters, and in a checkpoint that has its undelivered sink records. */
    size_t bytes_max; /* With more undelivered, it takes no input. */
    const struct log *log;
    const struct checkpoint *restored; /* May be NULL. */
    _Atomic uint64_t *dropped;         /* The job's count, for its summary. */
};

struct sink_meters {
    struct meter *delivered, *failures, *dropped, *undelivered, *undelivered_bytes, *oldest, *up;
};

/* A sink is up until an attempt fails. */
struct sink_meters sink_meters_of(const struct stage *stage, const struct sink_terms *terms);
void sink_count_delivered(const struct sink_meters *meters, size_t count);
void sink_count_failure(const struct sink_meters *meters);
void sink_count_dropped(const struct sink_meters *meters, const struct sink_terms *terms);
/* `oldest` is the time of day since which the first of them has waited, or METER_UNKNOWN. */
void sink_show_undelivered(const struct sink_meters *meters, size_t count, size_t bytes, event_time oldest);

/* How long a sink goes on trying when the job stops. */
#define STOP_PATIENCE (10 * SECOND)

#endif
