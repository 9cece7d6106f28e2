/* The table of the kinds of sink, and the operators that sinks run as. */
#ifndef WEIR_CEP_SINKS_KINDS_H
#define WEIR_CEP_SINKS_KINDS_H

#include "cep/spec/setup.h"
#include "streams/runtime/job.h"

extern const struct sink_kind topic_sink_kind, status_sink_kind, webhook_sink_kind, alertmanager_sink_kind,
    file_sink_kind, stdout_sink_kind;
/* In the order in which messages list them, and then NULL. */
extern const struct sink_kind *const sink_kinds[];

/* The settings are in the setup's arena. */
struct binding sink_binding(const struct setup *setup, const struct sink_setup *sink,
                            struct sink_options options);
/* What that gives for a sink with no destination. */
struct binding stdout_binding(const struct setup *setup, struct sink_options options);
/* Goes in front of a sink. Its settings are a struct alert_filter. */
extern const struct operator_type filter_operator;

#endif
