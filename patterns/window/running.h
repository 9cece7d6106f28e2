/* One aggregate over values that leave in the order that they came. Each costs constant amortised time. */
#ifndef WEIR_PATTERNS_WINDOW_RUNNING_H
#define WEIR_PATTERNS_WINDOW_RUNNING_H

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

void running_fini(struct running *running, struct pool *pool);
/* Copies the value. `number` never falls from call to call. False if the aggregate has no use for the value.
 */
bool running_add(struct running *running, struct pool *pool, uint64_t number, struct value value);
/* Takes out the values of that number, if it has any. They must be the oldest. */
void running_remove(struct running *running, struct pool *pool, uint64_t number);
struct value running_value(const struct running *running, struct evaluator *evaluator);

#endif
