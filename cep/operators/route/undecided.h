/* Reports the events that a rule could not decide, because its regex was given up or they came too late: in
 * the totals, the log and the dead letters. */
#ifndef WEIR_CEP_OPERATORS_ROUTE_UNDECIDED_H
#define WEIR_CEP_OPERATORS_ROUTE_UNDECIDED_H

#include "cep/operators/shared/shared.h"

enum { UNDECIDED_EVALUATORS_MAX = 3 };

/* It belongs to one task, and must not move. */
struct undecided {
    const struct shared *shared;
    struct stage *stage;
    struct log_limit limit, unplaced_limit;
    char reason[200];     /* For the regex that was given up last. */
    struct position last; /* That of the event that a match task reported last. */

    struct observed {
        struct undecided *undecided;
        const struct evaluator *evaluator;
        bool writes_alerts;
    } observed[UNDECIDED_EVALUATORS_MAX];
};

/* For a route task, which calls undecided_report() if the evaluator's count shows that the regex mattered. */
void undecided_open_route(struct undecided *undecided, const struct shared *shared, struct stage *stage,
                          struct evaluator *gates);
void undecided_report(struct undecided *undecided, const struct origin *origin);

/* For a match task, whose events are then reported as it happens. */
void undecided_open_match(struct undecided *undecided, const struct shared *shared, struct stage *stage,
                          struct evaluator *conditions, struct evaluator *alerts, struct evaluator *gates);
void undecided_report_unplaced(struct undecided *undecided, const struct rule *rule,
                               const struct event *event, event_time delivered);

/* All of a match task's records go to the alerts' sinks. So it sends dead letters as broadcast events to this
 * operator, which emits them. */
extern const struct operator_type dead_letter_relay;

#endif
