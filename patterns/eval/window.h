/* A key's window: a queue of its recent events, and the aggregates over them.
 *
 * An aggregate that a condition reads is kept running, as a queue of values at constant amortised cost. The
 * queue is monotonic for `min` and `max`, and `distinct` also counts by value. An aggregate that only an
 * alert reads may change with the alert's wording, so it is computed from the events when the alert is
 * written. */
#ifndef WEIR_PATTERNS_EVAL_WINDOW_H
#define WEIR_PATTERNS_EVAL_WINDOW_H

#include "base/containers/ring.h"
#include "base/containers/table.h"
#include "patterns/eval/evaluate.h"

struct running {
    enum aggregate_kind kind;
    struct ring items; /* For min and max, only those that may yet be the answer. */
    /* A sum is kept as two integers of 128 bits, the whole parts and the fractions, so that taking a value
     * out leaves no trace of it. */
    uint64_t wholes[2], fractions[2];
    double odd_sum; /* Of the values that are too large or too small for that. */
    size_t odd_count;
    struct table different;
};

/* Copies the value. `time` never falls from call to call. False if the aggregate has no use for the value. */
bool running_add_value(struct running *running, struct pool *pool, event_time time, struct value value);
/* Takes out the values up to and at that time. */
void running_remove(struct running *running, struct pool *pool, event_time time);
struct value running_value(const struct running *running, struct evaluator *evaluator);
/* For `distinct` or `values`: whether that is one of them. */
bool running_has(const struct running *running, struct value value);
void running_fini(struct running *running, struct pool *pool);
/* The last value of one that is in the evaluator's pool, which it then frees. */
struct value running_finish(struct running *running, struct evaluator *evaluator);

struct window_entry {
    struct event *event;
    uint64_t counted; /* A bit for each running aggregate whose `where` held when the event came. */
    event_time time;  /* The event's, which is out of the cache by the time it expires. */
};

struct window {
    event_time full_at;
    bool was_full; /* Before an edit made it longer. */
    struct ring entries;
    event_time newest; /* Of the events that it has had. */
    size_t running_count;
    struct running running[];
};

/* In these, `aggregates` are the rule's running ones. */
struct window *window_new(struct pool *pool, const struct expr *const *aggregates, size_t count,
                          event_time full_at);
void window_free(struct pool *pool, struct window *window);
/* The `counted` of an entry for the evaluator's event. */
uint64_t window_counted(struct evaluator *evaluator, const struct expr *const *aggregates, size_t count);
/* Takes a reference to the event, and points the evaluator at it. One that is out of order costs a step for
 * each later one. */
void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct expr *const *aggregates, struct event *event, uint64_t counted);
/* Takes out the events up to and at `time`. */
void window_expire(struct pool *pool, struct window *window, event_time time);
/* Of an EXPR_WINDOW, in the evaluator's window. */
struct value window_value(struct evaluator *evaluator, const struct expr *aggregate);

static inline struct window_entry *window_at(const struct window *window, size_t index) {
    return ring_at(&window->entries, index, sizeof(struct window_entry));
}

#endif
