/* A match task's side of the rollout: how far in event time it may go. It must not pass the time of an update
 * that no stored checkpoint holds, or after a crash the update would get another time, and the alerts that
 * are sent again would contradict the first. It is a state machine with no I/O. */
#ifndef WEIR_CEP_RULES_SAFE_UPDATES_H
#define WEIR_CEP_RULES_SAFE_UPDATES_H

#include "base/time/event_time.h"

struct safe_updates {
    uint64_t last;          /* The number of the last update that is safe. */
    bool has_begun;         /* A checkpoint holds what the task started with, or there are none. */
    event_time unsafe_from; /* The earliest time of an update that is not safe, or TIME_MAX. */
};

/* The task starts with the updates up to `initial`. */
static inline struct safe_updates safe_updates_start(uint64_t initial, bool has_checkpoints) {
    return (struct safe_updates){has_checkpoints ? initial : UINT64_MAX, !has_checkpoints, TIME_MAX};
}

static inline void safe_updates_on_offer(struct safe_updates *safe, uint64_t number, event_time time) {
    if (number > safe->last) safe->unsafe_from = time_min(safe->unsafe_from, time);
}

/* No update is offered between a barrier and its release, so all that the task has become safe together. */
static inline void safe_updates_on_release(struct safe_updates *safe, uint64_t last) {
    *safe = (struct safe_updates){last, true, TIME_MAX};
}

/* The task has handled all before `done`, and may handle all before the result. */
static inline event_time safe_updates_limit(const struct safe_updates *safe, event_time done,
                                            event_time watermark) {
    return safe->has_begun ? time_min(watermark, time_add(safe->unsafe_from, 1)) : done;
}

#endif
