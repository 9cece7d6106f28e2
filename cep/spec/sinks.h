/* A job's sinks: where each delivers, and which alerts it is to get. */
#ifndef WEIR_CEP_SPEC_SINKS_H
#define WEIR_CEP_SPEC_SINKS_H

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
    bool leaves_out_retractions;
    bool passes_closings; /* For a sink that knows by itself which incidents it was told of. */
};

struct sink_spec {
    const char *name;
    const struct destination_type *destination; /* NULL for standard output. */
    const void *settings;                       /* The destination's. */
    struct alert_filter filter;
};

struct active_rules;
struct job_spec;

/* An at-least-once sink for a topic of the spec's own Kafka. */
struct sink_spec spec_topic_sink(const struct job_spec *spec, const char *name, const char *topic);
/* Adds one like that, or with no topic one for standard output. The pointer lasts until the next is added. */
struct sink_spec *spec_add_sink(struct job_spec *spec, const char *name, const char *topic);
/* Whether there is a sink that can send what a checkpoint holds under that name. */
bool spec_has_lasting_sink(const struct job_spec *spec, const char *name);
/* Warns of each glob that matches none of the rules. */
void spec_check_sink_globs(const struct job_spec *spec, const struct active_rules *active_rules,
                           struct diagnostics *diagnostics);

#endif
