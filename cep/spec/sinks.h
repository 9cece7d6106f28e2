/* The sinks of a setup. */
#ifndef WEIR_CEP_SPEC_SINKS_H
#define WEIR_CEP_SPEC_SINKS_H

#include "base/report/diagnostics.h"
#include "cep/spec/alert_filter.h"
#include "connectors/kafka/client.h"

struct active_rules;
struct setup;

/* A name or glob under `rules` or `except`, and where the config has it. */
struct written_glob {
    const char *glob;
    struct source source;
    struct span span;
};

/* It has a topic or a destination, or else it is standard output. */
struct sink_setup {
    const char *name;
    const char *topic;
    struct properties kafka;
    bool exactly_once, keeps_status, tombstones;
    const struct destination_type *destination;
    const void *settings; /* The destination's. */
    struct alert_filter filter;
    struct written_glob *globs;
    size_t glob_count;
};

/* The sink starts with the setup's Kafka properties. The pointer lasts until the next sink is added. */
struct sink_setup *setup_add_sink(struct setup *setup, const char *name, const char *topic);
/* Whether there is a sink that can send what a checkpoint holds under that name. */
bool setup_has_lasting_sink(const struct setup *setup, const char *name);
/* Warns of each glob that matches none of the rules. */
void setup_check_sink_globs(const struct setup *setup, const struct active_rules *active_rules,
                            struct diagnostics *diagnostics);

#endif
