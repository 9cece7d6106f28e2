/* The matcher's parts, for the files that implement its public headers. */
#ifndef WEIR_PATTERNS_ENGINE_ENGINE_H
#define WEIR_PATTERNS_ENGINE_ENGINE_H

#include "patterns/engine/keys_spill.h"
#include "patterns/engine/late_guards.h"
#include "patterns/engine/monitor.h"

enum { RETENTIONS = 3 };

struct matcher {
    struct matcher_options options;
    struct workspace work;
    struct runner *runner;
    struct key_store *store;
    struct reporter reporter;
    struct late_guards *late_guards;
    GPtrArray *levels;
    GPtrArray *versions; /* By slot; NULL in a free one. */
    GPtrArray *retiring; /* Those that have not yet finished. */
    uint32_t until_sample;
    event_time timed_apart; /* The time that metered runs have taken in all. */

    struct stored_events events;
    struct entries *entries;
    struct retention *retentions[RETENTIONS]; /* Of recent guards, of late ones, and of absences. */
    /* A step is an event, a deadline or the like. Memory is checked after some, or when some has been taken.
     */
    size_t steps, next_check_step, next_tidy_step, next_check_bytes;
    size_t pressure_left; /* Where the last eviction had to stop, or 0 if it has reached its goal. */
};

/* NULL if there is none. */
struct version *version_by_serial(const struct matcher *matcher, uint64_t serial);

/* After an event or a deadline. False, with the key deleted, if it has nothing pending. */
static inline bool survives(struct matcher *matcher, struct key_state *key) {
    if (runs_are_needed(key_runs(key)) || (key->monitor && monitor_is_needed(key))) return true;
    keys_delete(matcher->store, key);
    return false;
}

static inline void put_or_delete(struct matcher *matcher, struct key_state *key) {
    if (!survives(matcher, key)) return;
    key_set_timer(key, TIME_MAX);
    keys_put(matcher->store, key);
}

/* What the router had to leave open. */
static inline bool is_visible(const struct workspace *work, struct version *version, bool is_real) {
    struct evaluator *evaluator = work->evaluator;
    evaluator->event = work->event;
    if (!values_is_on(evaluator->values, &version->is_on, *evaluator_present(evaluator) + !is_real))
        return false;
    if (!version->has_filter || !is_real) return true;
    bool passes = evaluate_condition(evaluator, version->member.rule->filter_rest);
    evaluator_forget(evaluator);
    return passes;
}

/* The gates that matter to a key, which is NULL if the version has nothing of it. */
static inline uint64_t gates_wanted(const struct version *version, const struct key_state *key) {
    if (version->has_monitor && (key || !version->member.retiring)) return GATE_OPEN;
    return version->plan.start_gates | (key ? runs_gates(key_runs(key)) : 0);
}

/* Gives the current event to its monitor and its runs, and then puts or deletes it. True if it has runs left.
 */
bool feed_key(struct matcher *matcher, struct key_state *key, uint64_t gates, bool is_real);
/* At the evaluator's time. `may_get_events` tells that events of that time may follow. */
void expire_key(struct matcher *matcher, struct key_state *key, bool may_get_events);

/* ---- memory.c */

void keep_within_limit(struct matcher *matcher);
bool is_near_limit(const struct matcher *matcher);
/* Has the storage write its changes if they take much of the memory. */
void write_if_much(struct matcher *matcher);

/* Any key may be evicted here, so the caller must hold none. */
static inline void count_step(struct matcher *matcher) {
    if (++matcher->steps >= matcher->next_check_step ||
        matcher->work.pool.bytes_taken > matcher->next_check_bytes)
        keep_within_limit(matcher);
}

/* ---- visit.c */

struct key_visitor {
    void (*visit)(void *context, struct key_state *key); /* It must put or delete a key that it changes. */
    /* NULL, or what tells that a cold key need not be loaded and visited. */
    bool (*passes_over)(void *context, struct key_header header);
    void *context;
    bool wants_only_incidents; /* It may be given other keys all the same. */
    bool takes_memory;
};

/* But for compact starts. */
void visit_keys(struct matcher *matcher, struct version *version, const struct key_visitor *visitor);

/* ---- late.c */

/* For a current event that is before the evaluator's `delivered`. */
void feed_late(struct matcher *matcher, struct version *version, const struct routed_key *routed,
               uint64_t gates);
/* Keeps the current event if it fits a guard, for a match that a late event may yet start or advance. */
void keep_if_guard(struct matcher *matcher, struct version *version, struct text name, uint64_t gates);
/* Reports a result unless a guard that was delivered before one of its late events forbids it. */
result_handler report_unless_forbidden;
/* Sets the clock of a key that is behind to its level's time. NULL if the deadlines on the way leave nothing
 * of the key. */
struct key_state *catch_up(struct matcher *matcher, struct key_state *key, event_time time);

#endif
