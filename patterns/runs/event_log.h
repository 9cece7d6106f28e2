/* The events that a key's partial matches could have taken, in the order in which they came, each with what
 * was known of it then. It stands for all those partial matches. */
#ifndef WEIR_PATTERNS_RUNS_EVENT_LOG_H
#define WEIR_PATTERNS_RUNS_EVENT_LOG_H

#include "base/containers/ring.h"
#include "patterns/nfa/search_plan.h"
#include "patterns/runs/workspace.h"

/* An entry's bits are those of the search plan, and these. */
#define ENTRY_STARTS (UINT64_C(1) << 63)    /* Runs start with it. They may all have ended. */
#define ENTRY_USED (UINT64_C(1) << 62)      /* A match has it, so every run that took it has ended. */
#define ENTRY_TIMED_OUT (UINT64_C(1) << 61) /* A timeout that was reported has it. */
#define ENTRY_STOPS (UINT64_C(1) << 60)     /* It, or what interrupted, may have ended all runs of a start. */
#define ENTRY_INTERRUPTED (UINT64_C(1) << 59) /* The key's next event was not logged. */
#define ENTRY_IRREGULAR (UINT64_C(1) << 58)   /* It has a value for which the plan's bounds do not hold. */
enum { ENTRY_FLAG_COUNT = 6, ENTRY_FIRST_FLAG = 64 - ENTRY_FLAG_COUNT };

struct log_entry {
    struct event *event; /* It holds a reference. */
    uint64_t bits;
    /* For each step: the last search in which it took the event, and in which round. */
    struct log_visit {
        uint32_t search, rounds;
    } visits[];
};

struct event_log {
    struct ring entries;
    uint64_t first_tick; /* The ticks of the others follow it with no gap. */
    uint64_t awaited;    /* Includes every step that is the guard or an open way of some run. */
    event_time latest;   /* No entry is later. */
    /* For a rule with gaps. */
    event_time next_gap_end; /* The next time at which one may complete a run or end a start, or TIME_MAX. */
    uint64_t absence_tick;   /* No run whose last entry is before it can yet be completed by a gap. */
    size_t trimmed_length;   /* When the first start was last known to have a run. */
    struct log_totals *totals; /* See bounds.h. */
    uint32_t step_count, searches;
    uint32_t counts[]; /* Of the entries that have each flag, and then each of the plan's bits. */
};

struct event_log *log_new(struct pool *pool, uint32_t step_count, uint64_t first_tick);
/* The totals must have been freed. */
void log_free(struct pool *pool, struct event_log *log);
/* Takes a reference to the event. */
void log_append(struct pool *pool, struct event_log *log, struct event *event, uint64_t bits);
void log_remove_first(struct pool *pool, struct event_log *log);
void log_remove_last(struct pool *pool, struct event_log *log);
void log_change(struct event_log *log, size_t index, uint64_t set, uint64_t cleared);

static inline size_t log_entry_size(const struct event_log *log) {
    return sizeof(struct log_entry) + log->step_count * sizeof(struct log_visit);
}

static inline struct log_entry *log_at(const struct event_log *log, size_t index) {
    return ring_at(&log->entries, index, log_entry_size(log));
}

static inline size_t log_length(const struct event_log *log) {
    return log->entries.count;
}

static inline unsigned log_counter_of(uint64_t bit) {
    return (unsigned)(__builtin_ctzll(bit) + ENTRY_FLAG_COUNT) % 64;
}

/* How many entries have that one bit. */
static inline size_t log_count(const struct event_log *log, uint64_t bit) {
    return log->counts[log_counter_of(bit)];
}

#endif
