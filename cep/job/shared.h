/* What the route and match operators of one job have in common. It is the settings of both. */
#ifndef WEIR_CEP_JOB_SHARED_H
#define WEIR_CEP_JOB_SHARED_H

#include "cep/job/setup.h"

struct tally {
    struct intake_counts intake;
    _Atomic uint64_t keyless, regexes_given_up, alerts, pending;
};

struct shared {
    const struct setup *setup;
    struct tally *tally;
};

/* Takes decoded events from a source, and sends each to the tasks that own one of its keys. */
extern const struct operator_type route_operator;
/* Puts routed events in order, matches them, and emits alerts as parcels. */
extern const struct operator_type match_operator;

#endif
