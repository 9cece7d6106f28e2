/* One version of a rule as the matcher runs it, and the level of rules whose time it shares. */
#ifndef WEIR_PATTERNS_ENGINE_VERSION_H
#define WEIR_PATTERNS_ENGINE_VERSION_H

#include <glib.h>

#include "base/containers/table.h"
#include "base/time/timers.h"
#include "patterns/compile/active_rules.h"
#include "patterns/data/values.h"
#include "patterns/runs/runs.h"

struct level {
    struct timers deadlines;
    event_time reached; /* The deadlines up to and including it have passed. */
    /* The keys whose windows have changed at `instant`, and which are evaluated once all its events have
     * come. One that is gone is NULL. With none, `instant` is TIME_MAX. */
    GPtrArray *waiting;
    event_time instant;
};

/* A version's compact starts. It belongs to the store. */
struct start_list {
    struct start_queue *queue; /* NULL before the first. */
    uint32_t last_place, count;
};

/* With many rules, each one's own memory is out of the cache when its turn comes, so what most events need of
 * it is repeated here. A compact start needs only the first cache line. */
struct version {
    _Alignas(LINE_BYTES) struct member member;
    struct start_list starts;
    bool has_filter, has_pattern, has_monitor, has_compact_starts;
    bool is_in_filter; /* The store counts its keys in a filter. */
    bool may_lack_fields, has_just_retired, finished;
    struct switch_memo is_on;
    struct table keys; /* Only the store changes it. */
    struct level *level;
    struct run_plan plan;
    uint64_t run_count, incident_count; /* In `keys`. */
    /* Of one that retires: the version that starts matches, or NULL. `heir` is the same one if it has taken
     * over the suppression and the incidents. */
    struct version *successor, *heir;
    uint64_t events, cost;
    uint64_t passed[GATES_MAX + 1]; /* Events for each gate, and last for the open one. */
};

#endif
