/* What the job gives to every sink, and the meters that every sink keeps. */
#ifndef WEIR_CONNECTORS_SINK_SINK_H
#define WEIR_CONNECTORS_SINK_SINK_H

#include <stdatomic.h>

#include "base/report/log.h"
#include "connectors/sink/sink_record.h"
#include "streams/state/database.h"

/* The name of a destination's own part of a checkpoint, which starts with the sink's name. */
#define DESTINATION_PART "firing"

/* Asks Kafka whether this node still leads its cluster. Zeroed outside one. */
struct leader_check {
    bool (*confirm)(void *context, struct error *err);
    void *context;
};

/* Which records a sink is to get, by their label, severity and role alone. Zeroed, it passes all. */
struct sink_filter {
    bool (*passes)(const void *settings, const struct sink_record *record);
    const void *settings;
};

static inline bool sink_filter_passes(struct sink_filter filter, const struct sink_record *record) {
    return !filter.passes || filter.passes(filter.settings, record);
}

struct sink_options {
    const char *name; /* It labels the sink's meters, and its parts of a checkpoint. */
    size_t bytes_max; /* The most that it may keep in memory of what is undelivered. */
    const struct log *log;
    const struct checkpoint *restored; /* May be NULL. */
    struct sink_filter filter;
    struct alert_log *alerts; /* The log that its records have been through. */
    _Atomic uint64_t *hold;   /* Its own on that log. */
    struct database_folders folders;
    _Atomic uint64_t *parked;          /* The job's count, for its summary. */
    const char *job_id, *state_folder; /* The same at every restart. Each is NULL if the job has no state. */
    struct leader_check leader_check;
};

struct sink_meters {
    struct meter *delivered, *failures, *dropped, *undelivered, *undelivered_bytes, *oldest, *up, *limit,
        *parked;
};

/* A sink is up until an attempt fails. */
struct sink_meters sink_meters_of(const struct stage *stage, const struct sink_options *options);
/* `oldest` is the time of day since which the first of them has waited, or METER_UNKNOWN. */
void sink_show_undelivered(const struct sink_meters *meters, size_t count, size_t bytes, event_time oldest);

#endif
