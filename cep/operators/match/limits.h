/* Raises weir's own alert when a limit has cost something. Losses come in bursts, so they are gathered for a
 * second before the first alert of a rule and limit, and for a minute between two. None is left unreported.
 *
 * Those spans are in event time, which makes a replay repeatable. The service also goes by the clock, since
 * event time may stand still. */
#ifndef WEIR_CEP_OPERATORS_MATCH_LIMITS_H
#define WEIR_CEP_OPERATORS_MATCH_LIMITS_H

#include "cep/operators/match/task.h"

enum fixed_limit { LIMIT_REGEX, LIMIT_EVENT, LIMIT_SET, LIMIT_OFFSETS, FIXED_LIMITS };

struct limit_words {
    const char *name; /* In the meters, and in weir's own alerts. */
    const char *what; /* The things that are counted. */
};

extern const struct limit_words fixed_limits[FIXED_LIMITS];

struct limit_alerts *limit_alerts_new(const struct match_task *task);
void limit_alerts_free(struct limit_alerts *alerts);
void limit_alerts_add(struct limit_alerts *alerts, const struct eviction *eviction);
/* Each sends those that are due: when the task's `done` has moved; by the clock; and before the task ends. */
void limit_alerts_report_due(struct limit_alerts *alerts);
void limit_alerts_report_by_clock(struct limit_alerts *alerts, struct pause *pause);
void limit_alerts_report_all(struct limit_alerts *alerts);

#endif
