#include "cep/control/rollout.h"

#include <stdlib.h>

#include "base/assert/invariant.h"
#include "base/memory/alloc.h"

enum { UPDATES_PER_CHECKPOINT = 100000 };
static const event_time SOON = 500 * MILLISECOND;

struct rollout {
    rollout_handler *handler;
    void *context;
    event_time interval;

    uint64_t committed, offered, safe; /* Each is the number of the last such update. */
    enum update_urgency urgency;       /* The greatest of those that have not been offered. */

    bool is_checkpointing, has_stored, is_failing, lacks_room, is_paused;
    event_time started_at, due_at, rows_due_at;
    bool is_stopping, has_final, has_stopped;
};

struct rollout *rollout_new(event_time interval, uint64_t initial, rollout_handler *handler, void *context) {
    struct rollout *rollout = alloc_bytes(sizeof *rollout);
    *rollout = (struct rollout){.handler = handler,
                                .context = context,
                                .interval = interval,
                                .committed = initial,
                                .offered = initial,
                                .safe = interval ? initial : UINT64_MAX,
                                .due_at = interval ? TIME_MIN : TIME_MAX};
    return rollout;
}

void rollout_free(struct rollout *rollout) {
    free(rollout);
}

static void emit(const struct rollout *rollout, enum rollout_effect effect, uint64_t number) {
    rollout->handler(rollout->context, effect, number);
}

static void offer(struct rollout *rollout) {
    if (rollout->offered < rollout->committed) emit(rollout, ROLLOUT_OFFER, rollout->offered);
    rollout->offered = rollout->committed;
    rollout->urgency = URGENCY_NONE;
}

static void start_checkpoint(struct rollout *rollout, event_time now) {
    offer(rollout);
    rollout->is_checkpointing = true;
    rollout->has_final = rollout->is_stopping;
    rollout->started_at = now;
    emit(rollout, rollout->has_final ? ROLLOUT_FINAL_CHECKPOINT : ROLLOUT_CHECKPOINT, 0);
}

void rollout_on_commit(struct rollout *rollout, uint64_t number, enum update_urgency urgency) {
    INVARIANT(rollout_phase(rollout) == ROLLOUT_OPEN);
    rollout->committed = number;
    if (urgency > rollout->urgency) rollout->urgency = urgency;
}

static bool needs_checkpoint(const struct rollout *rollout, event_time now, bool has_backlog,
                             bool is_wanted) {
    if (now >= rollout->due_at) return true;
    if (rollout->is_failing ||
        (has_backlog && rollout->committed - rollout->offered < UPDATES_PER_CHECKPOINT))
        return false;
    return is_wanted || rollout->urgency == URGENCY_AT_ONCE ||
           (rollout->urgency == URGENCY_SOON && now >= rollout->rows_due_at);
}

event_time rollout_on_tick(struct rollout *rollout, event_time now, bool has_backlog, bool is_wanted) {
    if (rollout->is_checkpointing || rollout->has_stopped) return TIME_MAX;
    if (rollout->is_stopping && (rollout->has_final || !rollout->interval)) {
        rollout->has_stopped = true;
        emit(rollout, ROLLOUT_STOP_SOURCES, 0);
    } else if (!rollout->interval) {
        offer(rollout);
    } else if (rollout->is_stopping || needs_checkpoint(rollout, now, has_backlog, is_wanted)) {
        start_checkpoint(rollout, now);
    } else {
        return rollout->due_at;
    }
    return TIME_MAX;
}

/* Checkpoints for rows may take up to a fifth of the time. */
static void make_safe(struct rollout *rollout, event_time now) {
    emit(rollout, ROLLOUT_ANNOUNCE, rollout->safe);
    rollout->safe = rollout->offered;
    if (!rollout->has_final) emit(rollout, ROLLOUT_RELEASE, rollout->safe);
    rollout->has_stored = true;
    rollout->rows_due_at = now + time_max(SOON, 4 * (now - rollout->started_at));
}

/* While matching waits for a checkpoint that cannot be stored, reading on would only fill memory. Sinks take
 * input beyond their limit during a stop, so that barriers get through. Reading must end first, even if an
 * earlier barrier is still on its way. */
static void steer_sources(struct rollout *rollout) {
    bool must_pause = rollout->is_stopping || rollout->lacks_room || rollout_blocks_matching(rollout);
    if (must_pause != rollout->is_paused)
        emit(rollout, must_pause ? ROLLOUT_PAUSE_SOURCES : ROLLOUT_RESUME_SOURCES, 0);
    rollout->is_paused = must_pause;
}

void rollout_on_checkpoint(struct rollout *rollout, event_time now, enum checkpoint_outcome outcome) {
    rollout->is_checkpointing = false;
    rollout->is_failing = outcome == CHECKPOINT_FAILED || outcome == CHECKPOINT_IN_DOUBT;
    rollout->due_at =
        time_add(now, outcome == CHECKPOINT_STORED ? rollout->interval : time_min(rollout->interval, SOON));
    if (!rollout->is_failing) make_safe(rollout, now);
    if (outcome == CHECKPOINT_IN_DOUBT || (rollout->is_failing && rollout->has_final)) {
        rollout->has_stopped = true;
        emit(rollout, ROLLOUT_FAIL, 0);
    } else {
        steer_sources(rollout);
    }
}

void rollout_on_disk(struct rollout *rollout, bool lacks_room) {
    rollout->lacks_room = lacks_room;
    steer_sources(rollout);
}

void rollout_on_stop(struct rollout *rollout) {
    rollout->is_stopping = true;
    steer_sources(rollout);
}

/* An update would stop all matching until a checkpoint is stored, so none is taken while they fail. */
enum rollout_phase rollout_phase(const struct rollout *rollout) {
    if (rollout->is_checkpointing) return ROLLOUT_CHECKPOINTING;
    if (rollout->is_stopping) return ROLLOUT_STOPPING;
    return rollout->is_failing ? ROLLOUT_FAILING : ROLLOUT_OPEN;
}

bool rollout_is_safe(const struct rollout *rollout, uint64_t number) {
    return number <= rollout->safe;
}

bool rollout_has_begun(const struct rollout *rollout) {
    return rollout->has_stored || !rollout->interval;
}

bool rollout_blocks_matching(const struct rollout *rollout) {
    return rollout->is_failing && (!rollout->has_stored || rollout->safe < rollout->offered);
}
