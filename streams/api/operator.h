/* What an operator implements, and what it may call. An instance belongs to one task, so it needs no locks.
 *
 * A watermark W promises that no later record has a time before W. */
#ifndef WEIR_STREAMS_API_OPERATOR_H
#define WEIR_STREAMS_API_OPERATOR_H

#include "base/report/error.h"
#include "base/report/fast_paths.h"
#include "base/report/meters.h"
#include "base/time/clock.h"
#include "streams/api/broadcast.h"
#include "streams/api/record.h"
#include "streams/checkpoint/checkpoint.h"
#include "streams/graph/graph.h"

/* An instance's place in its task. */
struct stage;

/* What may end the sleep of a task that has nothing to do, besides its input. */
struct pause {
    int fd; /* Watched for reading, unless it is -1. */
    event_time longest;
};

struct operator_type {
    unsigned attributes; /* Of enum operator_attribute. */
    struct text (*latest_by)(const struct record *record);

    /* NULL on failure. */
    void *(*open)(const void *settings, struct stage *stage, struct error *err);
    void (*close)(void *self);

    /* The rest are optional. Where `watermark`, `barrier` or `end` is missing, they are passed on. */
    void (*record)(void *self, const struct record *record);
    void (*feedback)(void *self, const struct record *record); /* One that came over a feedback edge. */
    void (*watermark)(void *self, event_time watermark);
    const struct subscription *subscriptions;
    /* All that came before the barrier on any input but feedback has been taken, and nothing after it. The
     * operator adds its state, and calls stage_barrier(); if not at once, it holds its input until then. */
    void (*barrier)(void *self, struct checkpoint *checkpoint);
    /* Every input but feedback has ended, or all feedback if there is no other. The operator calls
     * stage_end() when it has, too. */
    void (*end)(void *self, struct ending ending);
    /* Called between batches and after a sleep, until the operator ends. It does about a millisecond's work
     * that needs no input, and returns true if there is more. If not, it may shorten the pause. Sources live
     * here. */
    bool (*work)(void *self, struct pause *pause);
};

uint32_t stage_index(const struct stage *stage);
uint32_t stage_parallelism(const struct stage *stage);
const struct clock *stage_clock(const struct stage *stage);
struct meters *stage_meters(const struct stage *stage);
struct fast_paths *stage_fast_paths(const struct stage *stage);

/* These wait while a receiver is behind. The first is for forward edges, and the second for keyed ones. */
void stage_emit(struct stage *stage, const struct record *record);
/* One copy goes to each task that owns one of the keys. */
void stage_emit_keyed(struct stage *stage, const struct record *record, const uint64_t *key_hashes,
                      size_t count);
void stage_broadcast(struct stage *stage, const struct broadcast_type *type, const void *event);
/* Ignored unless it is an advance. */
void stage_watermark(struct stage *stage, event_time watermark);
void stage_end(struct stage *stage, struct ending ending);

void stage_barrier(struct stage *stage, struct checkpoint *checkpoint);

/* For the job's first node, from which edges must lead to all others. */
void stage_start_checkpoint(struct stage *stage, struct checkpoint *checkpoint);
void stage_complete_checkpoint(struct stage *stage, uint64_t number);
bool stage_checkpoint_wanted(const struct stage *stage);
/* For any: the number of the last that is safely stored, and a request for another soon. */
uint64_t stage_last_checkpoint(const struct stage *stage);
void stage_want_checkpoint(struct stage *stage);

/* While it is set, the task takes no further batch but feedback. */
void stage_hold_input(struct stage *stage, bool hold);

/* Ends the whole job at once, and stage_emit() sends nothing more. The first failure is the one that is
 * reported. */
void stage_fail(struct stage *stage, const struct error *err);
bool stage_failed(const struct stage *stage);
/* As job_stop(). */
void stage_stop_job(struct stage *stage);
/* The job has been asked to stop. */
bool stage_stopping(const struct stage *stage);

/* A source tells how far its own input has come, or TIME_MAX if it has none. */
void stage_share_progress(struct stage *stage, event_time watermark);
/* The same for a source that tells its streams apart. Both arrays have the time of all its input, and then
 * one for each of the job's streams. It learns the least that any source of the job has told, which a source
 * that has not yet spoken holds at TIME_MIN. */
void stage_share_stream_progress(struct stage *stage, const event_time *own, event_time *least);
/* Ends the task's next sleep once one of those has changed. */
void stage_await_progress(struct stage *stage);

#endif
