/* The operator in front of a service's sinks. It appends each record to the log, and passes it on with its
 * sequence, so that a sink which keeps up need not read the log. Its parallelism is 1. */
#ifndef WEIR_CONNECTORS_SINK_LOG_WRITER_H
#define WEIR_CONNECTORS_SINK_LOG_WRITER_H

#include "connectors/sink/removed.h"

/* Its settings are a struct removed_settings, whose options name the log. */
extern const struct operator_type log_writer_operator;

/* For a record that it has passed on. */
struct sink_record log_writer_unpack(const struct record *record);
/* For a visit to its task. */
struct removed_sinks *log_writer_removed_sinks(void *self);

#endif
