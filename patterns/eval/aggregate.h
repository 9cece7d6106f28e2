/* Aggregates over the events that a step took.
 *
 * One that a condition reads is kept up to date in registers, which each partial match carries, so testing an
 * event costs the same however long the match is. One that only an alert reads is computed from the trail, by
 * the same steps. `distinct` and `values` always walk the trail. */
#ifndef WEIR_PATTERNS_EVAL_AGGREGATE_H
#define WEIR_PATTERNS_EVAL_AGGREGATE_H

#include "patterns/eval/evaluate.h"

/* Such an aggregate takes each number of an array. */
static inline bool aggregate_is_numeric(enum aggregate_kind kind) {
    return kind >= AGGREGATE_SUM && kind <= AGGREGATE_MAX;
}

/* For `min` and `max`. Numbers win over strings, which go by their bytes. */
bool aggregate_prefers(enum aggregate_kind kind, struct value value, struct value other);
/* How many registers it needs. They start as null. */
uint32_t aggregate_width(enum aggregate_kind kind);
/* Takes an event of the aggregate's step into account. `registers` are the aggregate's own, and afterwards
 * may borrow text from the event. */
void aggregate_update(const struct expr *aggregate, struct value *registers, const struct event *event);
struct value aggregate_value(struct evaluator *evaluator, const struct expr *aggregate);

#endif
