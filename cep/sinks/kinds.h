/* The kinds of sink that a config can name. */
#ifndef WEIR_CEP_SINKS_KINDS_H
#define WEIR_CEP_SINKS_KINDS_H

#include "cep/spec/job_spec.h"
#include "cep/yaml/yaml.h"

enum { SINK_KEYS_MAX = 9 };

struct sink_kind {
    /* Its own keys in the config. The first makes a sink one of this kind. */
    const char *keys[SINK_KEYS_MAX + 1];
    /* Reads them, and sets the sink's destination and settings. */
    void (*read)(struct job_spec *spec, struct setting setting, struct sink_spec *sink);
    bool is_flag;   /* The first key counts only if it is true. */
    bool is_secret; /* The first key's value is left out of what the nodes of a cluster share. */
};

/* In the order in which messages list them, and then NULL. */
extern const struct sink_kind *const sink_kinds[];
/* For a sink of any kind. The settings are a struct alert_filter. */
bool alert_filter_passes(const void *settings, const struct sink_record *alert);

#endif
