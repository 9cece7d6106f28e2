#include "patterns/runs/event_log.h"

_Static_assert(2 * SEARCH_STEPS_MAX <= ENTRY_FIRST_FLAG, "an entry has no room for its bits");

static size_t log_size(uint32_t step_count) {
    return sizeof(struct event_log) + (ENTRY_FLAG_COUNT + 2 * (size_t)step_count) * sizeof(uint32_t);
}

struct event_log *log_new(struct pool *pool, uint32_t step_count, uint64_t first_tick) {
    struct event_log *log = memset(pool_take(pool, log_size(step_count)), 0, log_size(step_count));
    log->first_tick = first_tick;
    log->latest = TIME_MIN;
    log->next_gap_end = TIME_MAX;
    log->step_count = step_count;
    return log;
}

void log_free(struct pool *pool, struct event_log *log) {
    INVARIANT(!log->totals);
    for (size_t i = 0; i < log_length(log); i++) event_release(pool, log_at(log, i)->event);
    ring_fini(&log->entries, pool, log_entry_size(log));
    pool_give(pool, log, log_size(log->step_count));
}

void log_change(struct event_log *log, size_t index, uint64_t set, uint64_t cleared) {
    struct log_entry *entry = log_at(log, index);
    uint64_t bits = (entry->bits & ~cleared) | set;
    for (uint64_t changed = bits ^ entry->bits; changed; changed &= changed - 1)
        log->counts[log_counter_of(changed)] += bits & changed & -changed ? 1 : UINT32_MAX;
    entry->bits = bits;
}

void log_append(struct pool *pool, struct event_log *log, struct event *event, uint64_t bits) {
    struct log_entry *entry =
        memset(ring_push(&log->entries, pool, log_entry_size(log)), 0, log_entry_size(log));
    entry->event = event;
    event->references++;
    log->latest = time_max(log->latest, event->time);
    log_change(log, log_length(log) - 1, bits, 0);
}

void log_remove_first(struct pool *pool, struct event_log *log) {
    log_change(log, 0, 0, UINT64_MAX);
    event_release(pool, log_at(log, 0)->event);
    ring_pop_first(&log->entries, pool, log_entry_size(log));
    log->first_tick++;
}

void log_remove_last(struct pool *pool, struct event_log *log) {
    log_change(log, log_length(log) - 1, 0, UINT64_MAX);
    event_release(pool, log_at(log, --log->entries.count)->event);
}
