/* Computes a plan's tests for one event after another, each at most once, and learns which to try first. A
 * tester belongs to one task. */
#ifndef WEIR_PATTERNS_ROUTE_TESTER_H
#define WEIR_PATTERNS_ROUTE_TESTER_H

#include "patterns/eval/evaluate.h"
#include "patterns/route/plan.h"

struct tester {
    const struct route_plan *plan;
    struct evaluator *evaluator; /* Its `decoded` is the current event. */
    uint64_t stamp;              /* Never 0, and different for each event. */
    struct test_result *results;
    struct scan *scans;    /* By slot. */
    uint32_t *trial_tests; /* The plan's, in this tester's order. */
    uint32_t trials_run;
};

void tester_init(struct tester *tester, struct arena *arena, const struct route_plan *plan,
                 struct evaluator *evaluator);

static inline void tester_start(struct tester *tester, const struct decoded *event) {
    tester->stamp++;
    tester->evaluator->decoded = event;
}

bool tester_passes(struct tester *tester, const struct trial *trial);
/* The same with all of its tests, whatever the indexes have found. */
bool tester_passes_gate(struct tester *tester, const struct gate *gate);
/* The needles in a field, whose slot must have some. */
const struct finds *tester_scan(struct tester *tester, uint32_t slot);
/* The gate bounds a field that holds no number. Lets the evaluator notice, if the gate as written gets that
 * far.
 */
void tester_note_mismatch(struct tester *tester, const struct gate *gate);

#endif
