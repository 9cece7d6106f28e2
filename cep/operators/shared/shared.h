/* What the route and match operators of one job have in common. It is the settings of both. */
#ifndef WEIR_CEP_OPERATORS_SHARED_SHARED_H
#define WEIR_CEP_OPERATORS_SHARED_SHARED_H

#include "cep/rules/registry.h"
#include "cep/state/opening.h"
#include "patterns/eval/evaluate.h"

struct totals {
    struct source_counts sources;
    _Atomic uint64_t keyless, unplaced, regexes_given_up, alerts, pending, shed, parked, members_refused,
        tasks_restored;
    atomic_bool mismatch_shown, missing_tiebreak_shown;
};

struct shared {
    const struct job_spec *spec;
    const struct opening *opening;
    struct rule_registry *registry;
    struct totals *totals;
    struct activity *activity;

    struct transport *transport; /* NULL outside a cluster. */
};

/* Takes decoded events from a source, and sends each to the tasks that own one of its keys. */
extern const struct operator_type route_operator;
/* Puts routed events in order, matches them, and emits alerts as sink records. */
extern const struct operator_type match_operator;

/* Passes on what an evaluator has noticed. */
void count_evaluator(const struct shared *shared, struct evaluator *evaluator);

#endif
