/* The sinks of a setup, and what a kind of sink must say about itself. */
#ifndef WEIR_CEP_SPEC_SINKS_H
#define WEIR_CEP_SPEC_SINKS_H

#include "cep/spec/alert_filter.h"
#include "cep/spec/yaml.h"

struct active_rules;
struct setup;

struct sink_setup {
    const char *name;
    const struct destination_type *destination; /* NULL for standard output. */
    const void *settings;                       /* The destination's. */
    struct alert_filter filter;
};

enum { SINK_KEYS_MAX = 8 };

struct sink_kind {
    /* Its own keys in the config. The first makes a sink one of this kind. */
    const char *keys[SINK_KEYS_MAX + 1];
    /* Reads them, and sets the sink's destination and settings. */
    void (*read)(struct setup *setup, struct setting setting, struct sink_setup *sink);
    bool is_flag; /* The first key counts only if it is true. */
};

/* An at-least-once sink for a topic of the setup's own Kafka. */
struct sink_setup setup_topic_sink(const struct setup *setup, const char *name, const char *topic);
/* Adds one like that, or with no topic one for standard output. The pointer lasts until the next is added. */
struct sink_setup *setup_add_sink(struct setup *setup, const char *name, const char *topic);
/* Whether there is a sink that can send what a checkpoint holds under that name. */
bool setup_has_lasting_sink(const struct setup *setup, const char *name);
/* Warns of each glob that matches none of the rules. */
void setup_check_sink_globs(const struct setup *setup, const struct active_rules *active_rules,
                            struct diagnostics *diagnostics);

#endif
