/* Which alerts a sink is to get, by severity and by rule. */
#ifndef WEIR_CEP_SPEC_ALERT_FILTER_H
#define WEIR_CEP_SPEC_ALERT_FILTER_H

#include "base/report/diagnostics.h"

enum { SEVERITY_COUNT = 5 };
/* From the least up, and then NULL. A sink record's severity is an index. */
extern const char *const severity_names[];

uint8_t severity_rank(const char *name);

/* A name or glob under `rules` or `except`, and where the config has it. */
struct rule_glob {
    const char *text;
    struct source source;
    struct span span;
};

struct globs {
    struct rule_glob *items;
    size_t count;
};

/* Zeroed, it passes all. */
struct alert_filter {
    unsigned severities_left_out; /* A bit for each rank. */
    struct globs rules, except;
    bool passes_closings; /* For a sink that knows by itself which incidents it was told of. */
};

static inline bool filter_passes_all(const struct alert_filter *filter) {
    return !filter->severities_left_out && !filter->rules.count && !filter->except.count;
}

#endif
