/* Aggregates over a key's window. One that a condition reads is kept running, as a queue of values at
 * constant amortised cost: monotonic for `min` and `max`, and with counts by value for `distinct`. One that
 * only an alert reads may change with its wording, and is computed from the events when the alert is written.
 */
#ifndef WEIR_PATTERNS_EVAL_WINDOW_AGGREGATE_H
#define WEIR_PATTERNS_EVAL_WINDOW_AGGREGATE_H

#include "base/containers/ring.h"
#include "base/containers/table.h"
#include "patterns/eval/evaluate.h"

/* Starts zeroed but for its kind. */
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

void running_fini(struct running *running, struct pool *pool);
/* Copies the value. `number` never falls from call to call. False if the aggregate has no use for the value.
 */
bool running_add_value(struct running *running, struct pool *pool, uint64_t number, struct value value);
/* The same with the aggregate's value for the evaluator's event. */
void running_add(struct running *running, struct pool *pool, uint64_t number, struct evaluator *evaluator,
                 const struct expr *aggregate);
/* Takes out the values of that number, if it has any. They must be the oldest. */
void running_remove(struct running *running, struct pool *pool, uint64_t number);
/* Returns its value, and gives its memory back to the evaluator's pool. */
struct value running_finish(struct running *running, struct evaluator *evaluator);
/* Of an EXPR_WINDOW, in the evaluator's window. */
struct value window_value(struct evaluator *evaluator, const struct expr *aggregate);

static inline struct window_entry *window_at(const struct window *window, size_t index) {
    return ring_at(&window->entries, index, sizeof(struct window_entry));
}

#endif
