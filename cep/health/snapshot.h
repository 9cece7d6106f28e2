/* A copy of the meters that the status is made from, with a row for each partition, sink and so on. Meters
 * are found by their names, so it does not matter who keeps them. */
#ifndef WEIR_CEP_HEALTH_SNAPSHOT_H
#define WEIR_CEP_HEALTH_SNAPSHOT_H

#include <glib.h>
#include <jansson.h>

#include "base/report/meters.h"
#include "base/time/clock.h"

/* What a row is about, with its labels. */
enum subject {
    OF_PARTITION,  /* source, topic, partition */
    OF_CONTROL,    /* brokers, or topic */
    OF_SOURCE,     /* source */
    OF_DISORDER,   /* source, up_to_ms */
    OF_TASK,       /* task */
    OF_OPERATOR,   /* id, operator */
    OF_RULE,       /* rule */
    OF_WAIT,       /* rule, source */
    OF_SINK,       /* sink */
    OF_REMOVED,    /* sink */
    OF_MEMBER,     /* sink, member */
    OF_CHECKPOINT, /* none */
    OF_DISK,       /* disk */
    OF_FILE,       /* file */
    OF_TABLE,      /* topic, or table */
    OF_LIMIT,      /* limit */
    OF_LOSS,       /* kind, name */
    SUBJECTS
};

/* A value that has no meter is METER_UNKNOWN. */
struct row {
    const struct row *next; /* Of its subject, by their labels, with numbers in their order. */
    char *labels[METER_LABELS_MAX];
    char *name; /* A partition's, for people. */
    int64_t events, late, rejected, lag, watermark, delay, files, awaiting_schema, rejects_late;
    int64_t silent_since;
    int64_t records_in, records_out, blocked, blocked_tasks;
    int64_t alerts, partial_matches, shed, unplaced;
    int64_t up, delivered, dropped, undelivered, failures, bytes, parked, oldest;
    int64_t stored, stored_at, took, failing, blocking, interval, room;
};

struct meter_snapshot {
    GTree *rows[SUBJECTS]; /* By their labels. */
    const struct row *first[SUBJECTS];
    event_time now, started_at;
    event_time matched_until; /* By the slowest task. TIME_MIN before time has started. */
    event_time delay;         /* The furthest behind the clock that any source is meant to be. */
    const struct row *holder; /* As snapshot_holder() for all rules. */
};

void snapshot_init(struct meter_snapshot *snapshot, struct meters *meters, event_time started_at);
void snapshot_fini(struct meter_snapshot *snapshot);
/* For a subject with one label. NULL if there is no such row. */
const struct row *snapshot_find(const struct meter_snapshot *snapshot, enum subject subject,
                                const char *label);

bool snapshot_rule_waits_for(const struct meter_snapshot *snapshot, const char *rule, const char *source);
/* The partition with the earliest watermark that the rule waits for, or with NULL that any does. NULL if all
 * have ended. */
const struct row *snapshot_holder(const struct meter_snapshot *snapshot, const char *rule);

static inline int64_t or_zero(int64_t value) {
    return value == METER_UNKNOWN ? 0 : value;
}

/* The events, late events and rejected records of the source's partitions, or with NULL of all. */
struct row snapshot_sum_source(const struct meter_snapshot *snapshot, const char *source);
/* The bound of a row of disorder. The last is TIME_MAX. */
event_time snapshot_disorder_bound(const struct row *row);
/* The least such bound that takes 99.9% of the source's events, or zero if that many were in order. */
event_time snapshot_lateness_needed(const struct meter_snapshot *snapshot, const struct row *source);
/* Whether its oldest alert has waited for over a minute. */
bool snapshot_sink_is_delayed(const struct meter_snapshot *snapshot, const struct row *sink);

/* problems.c: an array with a sentence for each thing that is wrong at present. */
json_t *snapshot_problems(const struct meter_snapshot *snapshot);

#endif
