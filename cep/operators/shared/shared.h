/* What the route and match operators of one job have in common. It is the settings of both. */
#ifndef WEIR_CEP_OPERATORS_SHARED_SHARED_H
#define WEIR_CEP_OPERATORS_SHARED_SHARED_H

#include "cep/alert/recent.h"
#include "cep/control/coordinator.h"
#include "patterns/eval/evaluate.h"

struct tally {
    struct intake_counts intake;
    _Atomic uint64_t keyless, regexes_given_up, alerts, pending, shed, dropped, members_refused,
        tasks_restored;
    atomic_bool mismatch_shown;
};

struct shared {
    const struct setup *setup;
    const struct coordinator *coordinator; /* Only for what the tasks start with. */
    struct tally *tally;
    struct recent *recent; /* NULL unless there is an API. */
    struct fabric *fabric; /* NULL outside a cluster. */
};

/* Takes decoded events from a source, and sends each to the tasks that own one of its keys. */
extern const struct operator_type route_operator;
/* Puts routed events in order, matches them, and emits alerts as parcels. */
extern const struct operator_type match_operator;

/* Passes on what an evaluator has noticed. */
void tally_evaluator(const struct shared *shared, struct evaluator *evaluator);

#endif
