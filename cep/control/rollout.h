/* Decides when updates go to the tasks, when checkpoints are taken, and when the sources may read. It is a
 * state machine with no I/O and no clock: the coordinator tells it what has happened, and carries out its
 * effects.
 *
 * An update is *committed* to the registry, *offered* to the tasks, which give it its time, and *safe* once a
 * stored checkpoint holds it with that time. Updates are offered only just before a barrier, and none is
 * committed while a barrier is on its way, so a checkpoint holds exactly the registry's updates. Until an
 * update is safe, it is not announced and no match task goes past its time, since after a crash it would get
 * another.
 *
 *     commit ─▶ OFFER ─▶ CHECKPOINT ─▶ stored ─▶ ANNOUNCE ─▶ RELEASE
 *                             ▲   └──▶ failed ─▶ PAUSE ─┐
 *                             └─────────────────────────┘ */
#ifndef WEIR_CEP_CONTROL_ROLLOUT_H
#define WEIR_CEP_CONTROL_ROLLOUT_H

#include "base/time/event_time.h"

enum rollout_effect {
    ROLLOUT_OFFER,    /* Send the tasks the updates after `number`. */
    ROLLOUT_ANNOUNCE, /* Tell the senders of the updates after `number` that they are accepted. */
    ROLLOUT_RELEASE,  /* Tell the match tasks that the updates up to `number` are safe. */
    ROLLOUT_CHECKPOINT,
    ROLLOUT_FINAL_CHECKPOINT,
    ROLLOUT_PAUSE_SOURCES,
    ROLLOUT_RESUME_SOURCES,
    ROLLOUT_STOP_SOURCES,
    ROLLOUT_FAIL, /* End the job with the error of the last checkpoint. */
};

/* How soon an update needs its checkpoint. Rows from a topic may never stop coming, so they wait their turn.
 */
enum update_urgency { URGENCY_NONE, URGENCY_SOON, URGENCY_AT_ONCE };

enum checkpoint_outcome {
    CHECKPOINT_STORED,
    CHECKPOINT_PROVISIONAL, /* It is stored, but some operator wants another soon. */
    CHECKPOINT_FAILED,
    CHECKPOINT_IN_DOUBT, /* The next start may or may not find it. */
};

/* Only the first lets updates be committed. */
enum rollout_phase { ROLLOUT_OPEN, ROLLOUT_CHECKPOINTING, ROLLOUT_FAILING, ROLLOUT_STOPPING };

struct rollout;
typedef void rollout_handler(void *context, enum rollout_effect effect, uint64_t number);

/* The tasks start with the updates up to `initial`. With an interval of 0 there are no checkpoints. */
struct rollout *rollout_new(event_time interval, uint64_t initial, rollout_handler *handler, void *context);
void rollout_free(struct rollout *rollout);

void rollout_on_commit(struct rollout *rollout, uint64_t number, enum update_urgency urgency);
/* Comes first, and after every other input. `has_backlog` tells that more updates wait to be committed, and
 * `is_wanted` that an operator has asked for a checkpoint. Returns when it should come again at the latest.
 */
event_time rollout_on_tick(struct rollout *rollout, event_time now, bool has_backlog, bool is_wanted);
void rollout_on_checkpoint(struct rollout *rollout, event_time now, enum checkpoint_outcome outcome);
/* Tells whether a disk is at its limit. Only reading waits for that. */
void rollout_on_disk(struct rollout *rollout, bool lacks_room);
/* It may come more than once. */
void rollout_on_stop(struct rollout *rollout);

enum rollout_phase rollout_phase(const struct rollout *rollout);
bool rollout_is_safe(const struct rollout *rollout, uint64_t number);
/* Whether a crash would no longer lose what the job started with. */
bool rollout_has_begun(const struct rollout *rollout);
/* Whether all matching waits for a checkpoint that cannot be stored. */
bool rollout_blocks_matching(const struct rollout *rollout);

#endif
