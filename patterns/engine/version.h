/* One version of a rule as the matcher runs it, and the level of rules whose time it shares. */
#ifndef WEIR_PATTERNS_ENGINE_VERSION_H
#define WEIR_PATTERNS_ENGINE_VERSION_H

#include <glib.h>

#include "base/containers/table.h"
#include "base/time/timers.h"
#include "patterns/compile/active_rules.h"
#include "patterns/data/values.h"
#include "patterns/runs/runs.h"
#include "patterns/spill/entries.h"

struct level {
    struct timers deadlines;
    event_time cold_due; /* Of the first key that is not in memory, or TIME_MAX. It may be early. */
    event_time reached;  /* The deadlines up to and including it have passed. */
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

/* Checkpoints have them in this order. */
enum version_space { SPACE_KEYS, SPACE_ABSENCES, SPACE_LATE_GUARDS, SPACE_RECENT_GUARDS, SPACE_COUNT };

/* With many rules, each one's own memory is out of the cache when its turn comes, so what most events need of
 * it is repeated here. A compact start needs only the first cache line. */
struct version {
    _Alignas(LINE_BYTES) struct member member;
    struct start_list starts;
    bool has_filter, has_pattern, has_monitor, has_guards, has_compact_starts;
    bool is_in_filter; /* The store counts its keys in a filter. */
    struct switch_memo is_on;
    struct table keys; /* Those in memory. Only the store changes it. */
    struct level *level;
    struct run_plan plan;
    uint64_t run_count, incident_count; /* Of all its keys that are not compact starts. */
    /* Of one that retires: the version that starts matches, or NULL. `heir` is the same one if it has taken
     * over the suppression and the incidents. */
    struct version *successor, *heir;
    uint64_t events, cost;
    uint64_t passed[GATES_MAX + 1]; /* Events for each gate, and last for the open one. */

    struct space spaces[SPACE_COUNT];
    uint64_t hand;             /* Where eviction has looked last in `keys`. */
    bool has_evicted_retained; /* The storage may have absences or guards that memory lacks. */
    bool may_lack_fields, has_just_retired, finished;
};

static inline bool version_has_entries(const struct version *version) {
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        if (version->spaces[i].number) return true;
    }
    return false;
}

#endif
