/* A key's recent events. The aggregates that conditions read are kept running. Those that only an alert reads
 * may change with its wording, and are computed from the events when it is written. */
#ifndef WEIR_PATTERNS_WINDOW_WINDOW_H
#define WEIR_PATTERNS_WINDOW_WINDOW_H

#include "patterns/ir/rule.h"
#include "patterns/window/running.h"

struct window_entry {
    struct event *event;
    uint64_t counted; /* A bit for each running aggregate whose `where` held when the event came. */
};

struct window {
    event_time full_at;
    bool was_full; /* Before an edit made it longer. */
    struct ring entries;
    uint64_t left_count; /* How many events have left. */
    size_t running_count;
    struct running running[];
};

struct window *window_new(struct pool *pool, const struct rule *rule, event_time full_at);
void window_free(struct pool *pool, struct window *window);
/* For the evaluator's event. */
uint64_t window_counted(struct evaluator *evaluator, const struct rule *rule);
/* Takes a reference to the event, and points the evaluator at it. */
void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct rule *rule, struct window_entry entry);
/* Takes out the events up to and at `time`. */
void window_expire(struct pool *pool, struct window *window, event_time time);
/* Of an EXPR_WINDOW, in the evaluator's window. */
struct value window_value(struct evaluator *evaluator, const struct expr *aggregate);

static inline struct window_entry *window_at(const struct window *window, size_t index) {
    return ring_at(&window->entries, index, sizeof(struct window_entry));
}

#endif
