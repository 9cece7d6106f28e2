/* What the matcher tells of one key, for explaining a rule. */
#ifndef WEIR_PATTERNS_RUNS_TRACE_H
#define WEIR_PATTERNS_RUNS_TRACE_H

#include "patterns/eval/evaluate.h"
#include "patterns/nfa/rule.h"

enum trace_kind {
    TRACE_TOOK,      /* The trail's last step took the event. */
    TRACE_FORBIDDEN, /* The event fits `step`, a negation, or `unless` if that is UINT32_MAX. */
    TRACE_BROKEN,    /* The event closed the last way without being taken. */
    TRACE_EXPIRED,
    TRACE_SKIPPED,
    TRACE_CHECKED, /* `when` is about to be evaluated. */
    TRACE_WAITING, /* From matcher_inspect(): the trail, NULL for a new attempt, has an open way to `step`. */
    TRACE_SET_BACK,     /* A late event sets the key's clock to its own time. */
    TRACE_CAUGHT_UP,    /* An event that is on time brings that clock back. */
    TRACE_OUT_OF_ORDER, /* A late event is earlier than what its key holds. */
    TRACE_UNPLACED,
    TRACE_FORBIDDEN_BEFORE, /* A late event that came before the match began fits one of its guards. */
};

/* `rule` is the version at hand. The evaluator is pointed at what the matcher sees. */
typedef void trace_handler(void *context, const struct rule *rule, struct evaluator *evaluator,
                           enum trace_kind kind, const struct trail *trail, uint32_t step);

struct tracer {
    const struct variable *rule;
    struct text key;
    trace_handler *handle;
    void *context;
};

#endif
