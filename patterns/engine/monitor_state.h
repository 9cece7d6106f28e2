/* The inside of a monitor, for the files whose names begin with that word. */
#ifndef WEIR_PATTERNS_ENGINE_MONITOR_STATE_H
#define WEIR_PATTERNS_ENGINE_MONITOR_STATE_H

#include "patterns/engine/monitor.h"
#include "patterns/eval/window.h"

struct monitor {
    struct window *window; /* NULL if the rule has none. */
    struct event *latest;
    struct event *previous; /* NULL unless the rule reads it. */
    uint64_t event_number;  /* The workspace's, when it was last fed. */
    event_time checked_at;
    /* Each of these three is TIME_MAX while it is not so. */
    event_time true_since;    /* Of `when`. */
    event_time unknown_since; /* From the event that was then the latest, or a later alert or edit. */
    event_time clear_since;   /* `resolve when` has held, with something to resolve. */
    event_time quiet_until;
    event_time backlog_quiet_until; /* For late matches from before that suppression began. */
    uint64_t suppressed;
    struct text incident; /* The memo of the alert that opened it; empty if none is open. */
    struct text delayed;  /* Empty, or the memo of the pattern's alert that is owed. */
    uint32_t waiting_at;  /* One more than its index in its level's `waiting`, or 0. */
    uint32_t unchecked;   /* The events that have entered the window since, and are not yet `latest`. */
    bool has_alerted;     /* Since `when` came true. */
    bool is_owed;         /* Suppression has held an alert back, and nothing has resolved it since. */
    bool is_delayed_timeout;
    bool is_inherited; /* From an older version at `checked_at`, and yet to be checked by this one. */
};

static inline bool is_unresolved(const struct monitor *monitor) {
    return monitor->incident.size || monitor->is_owed;
}

/* What has been inherited is checked just after the update, and its alerts have the time of the update. */
static inline event_time time_of_alerts(const struct reporter *reporter, const struct monitor *monitor) {
    return reporter->work->evaluator->now - monitor->is_inherited;
}

/* Replaces the memo by a copy of `text`. */
void memo_keep(struct pool *pool, struct text *memo, struct text text);
/* The alert of a `when`, or the one that is owed. */
void incident_raise(struct reporter *reporter, struct key_state *key, bool is_by_event);
/* Closes the open incident, if there is one, and owes no alert any more. */
void incident_resolve(struct reporter *reporter, struct key_state *key, enum resolve_reason reason,
                      bool is_by_event, bool is_in_turn);
/* Gets the same key in its version's heir, as it is after the event or the deadline at hand. `last` is the
 * last event of the match that is to be reported. */
struct key_state *heir_of_key(struct reporter *reporter, const struct key_state *key, struct event *last);

#endif
