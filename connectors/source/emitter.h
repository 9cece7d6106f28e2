/* What every source does with a record: decode it, find its time, check whether it is late, and emit
 * it or say why not. The records that a source emits are dead letters, or point to a `struct arrival`, so the
 * operator after it must be chained to it. An emitter belongs to one task. */
#ifndef WEIR_CONNECTORS_SOURCE_EMITTER_H
#define WEIR_CONNECTORS_SOURCE_EMITTER_H

#include <stdatomic.h>

#include "base/event/event.h"
#include "base/report/fast_paths.h"
#include "base/report/log.h"
#include "connectors/sink/dead_letter.h"
#include "connectors/source/command.h"
#include "connectors/source/partition.h"
#include "streams/api/operator.h"
#include "streams/time/activity.h"

struct source_counts {
    _Atomic uint64_t events, rejected, late, future, tombstones, repaired;
    _Atomic uint64_t oversized;  /* Of those rejected. */
    _Atomic uint64_t gaps;       /* Times that a partition no longer had the offset to read. */
    _Atomic uint32_t idle_tasks; /* This process's Kafka sources that have not been behind lately. */
};

/* What the sources need to know of the rules. */
struct source_plan {
    const struct lookup *lookup; /* It has the streams' time fields. */
    /* A row for each stream, with a flag for each stream that all its readers wait for too. There is no use
     * in reading it far ahead of those. */
    const bool *waits_with;
};

/* Gives the plan that a command names, or a zeroed one if the job has failed. */
struct plan_finder {
    struct source_plan (*find)(void *context, uint64_t number);
    void *context;
};

/* Shared by the sources of a job. */
struct source_settings {
    struct source_plan plan; /* To start with. */
    struct plan_finder later_plans;
    size_t stream_count;
    const struct log *log;
    struct source_counts *counts;
    struct activity *activity;
    _Atomic uint64_t *regexes_given_up;
    bool live; /* The wall clock tells which events are from the future. */
    bool has_dead_letters;
    const struct checkpoint *restored; /* May be NULL. It lasts until the next checkpoint. */
    event_time floor;                  /* No event may be given an earlier time. */
    event_time from, to;               /* Events outside these are passed over. */
    struct fast_paths *fast_paths;
};

static inline bool source_wants_time(const struct source_settings *settings, event_time time) {
    return time >= settings->from && time <= settings->to;
}

/* An outage outlasts a restart, so that time stays held and its alert is resolved. */
bool source_restore_activity(const struct source_settings *settings, struct error *err);

struct origin {
    struct partition *partition;
    uint64_t offset; /* That of the event's position. */
    uint64_t place;  /* What follows the label. */
    struct text
        bytes; /* As they came, for a dead letter. If they have no data, it gets the payload's JSON. */
    struct payload payload;
};

/* Sends the record to the dead letters. */
void origin_emit_dead_letter(const struct origin *origin, struct stage *stage, const char *reason);

/* Its record has the time at which it is to be delivered, which for a late event is after its own. */
struct arrival {
    struct decoded event;
    const struct origin *origin;
};

struct emitter;

struct emitter *emitter_new(const struct source_settings *settings, struct stage *stage);
/* Accepts NULL. */
void emitter_free(struct emitter *emitter);

/* Tells that the next JSON texts are lines of this padded one, which is faster. It is borrowed until the next
 * call, which may give an empty one. */
void emitter_expect(struct emitter *emitter, struct text lines);
/* `prepared` is NULL, or what emitter_prepare() has made of the origin's payload. */
void emitter_take(struct emitter *emitter, const struct origin *origin, const struct event *prepared);
void emitter_reject(struct emitter *emitter, const struct origin *origin, const char *reason);
/* Finds the time of a record, and reports nothing. False if it would be rejected. */
bool emitter_peek(struct emitter *emitter, const struct stream *stream, const struct payload *payload,
                  struct timestamp *stamp);

/* The part of emitter_take() that depends on no other event, which any thread can do ahead with an emitter of
 * its own. It reports nothing. It appends the payload's time and slots to `out`, and returns the time. If the
 * record would give no event, it appends a blank and returns TIME_MIN. An event that needs repair, or whose
 * time has two readings, is a blank too, but its time is returned. The format must be one that is not split.
 */
struct timestamp emitter_prepare(struct emitter *emitter, const struct stream *stream,
                                 const struct payload *payload, struct buffer *out);

/* Moves `at` past one of those. NULL for a blank. */
static inline const struct event *next_prepared(const char **at) {
    const struct event *event = (const struct event *)*at;
    *at += event->size ? align8(event->size) : sizeof *event;
    return event->size ? event : NULL;
}

/* A source calls this before each run of records. It reads the clock, and brings the shared counts up to
 * date. */
void emitter_begin(struct emitter *emitter);
/* That of the last command. */
const struct source_plan *emitter_plan(const struct emitter *emitter);
/* A command to stop ends the source's stage. */
void emitter_obey(struct emitter *emitter, const struct source_command *command);
/* Passes the barrier on, after the source has added its state. */
void emitter_barrier(struct emitter *emitter, struct checkpoint *checkpoint);
/* Whether the source has been told to read nothing for now, or the service is stopping. */
bool emitter_is_paused(const struct emitter *emitter);
/* For input that is complete: the clock stops at `to`, or else at the last event. */
struct ending emitter_ending(const struct emitter *emitter, bool drain);

#endif
