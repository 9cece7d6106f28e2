/* Computes a plan's tests for one event after another, each at most once, and orders them by their cost and
 * by how often they have failed. A tester belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_TESTER_H
#define WEIR_PATTERNS_ROUTE_TESTER_H

#include "patterns/eval/evaluate.h"
#include "patterns/route/tree.h"

struct tester {
    const struct forest *forest;
    struct evaluator *evaluator; /* Its `decoded` is the current event. */
    uint64_t stamp;              /* Never 0, and different for each event. */
    struct test_result *results;
    struct scan *scans;       /* By slot. */
    uint32_t *residual_tests; /* The plan's, in this tester's order. */
    uint32_t residuals_run;
};

void tester_init(struct tester *tester, struct arena *arena, const struct forest *forest,
                 struct evaluator *evaluator);

static inline void tester_start(struct tester *tester, const struct decoded *event) {
    tester->stamp++;
    tester->evaluator->decoded = event;
}

bool tester_passes(struct tester *tester, const struct residual *residual);
/* The same with all of its tests, whatever the indexes have found. */
bool tester_passes_gate(struct tester *tester, const struct gate *gate);
/* The needles in a field, whose slot must have some. */
const struct finds *tester_scan(struct tester *tester, uint32_t slot);
/* The gate bounds a field that holds no number. Lets the evaluator notice, if it gets that far. */
void tester_note_mismatch(struct tester *tester, const struct gate *gate);

#endif
