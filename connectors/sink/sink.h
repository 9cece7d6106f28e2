/* What the job gives to every sink, and the meters that every sink keeps. */
#ifndef WEIR_CONNECTORS_SINK_SINK_H
#define WEIR_CONNECTORS_SINK_SINK_H

#include <stdatomic.h>

#include "base/report/log.h"
#include "streams/api/operator.h"

/* Asks Kafka whether this node still leads its cluster. Zeroed outside one. */
struct leader_check {
    bool (*confirm)(void *context, struct error *err);
    void *context;
};

struct sink_options {
    const char *name; /* It labels the sink's meters, and its parts of a checkpoint. */
    size_t bytes_max; /* With more than this undelivered, the sink takes no input. */
    const struct log *log;
    const struct checkpoint *restored; /* May be NULL. */
    _Atomic uint64_t *dropped;         /* The job's count, for its summary. */
    const char *job_id, *state_folder; /* The same at every restart. Each is NULL if the job has no state. */
    struct leader_check leader_check;
};

struct sink_meters {
    struct meter *delivered, *failures, *dropped, *undelivered, *undelivered_bytes, *oldest, *up, *limit;
};

/* A sink is up until an attempt fails. */
struct sink_meters sink_meters_of(const struct stage *stage, const struct sink_options *options);
/* `oldest` is the time of day since which the first of them has waited, or METER_UNKNOWN. */
void sink_show_undelivered(const struct sink_meters *meters, size_t count, size_t bytes, event_time oldest);

#endif
