/* A sink that writes a line for each record to a stream, such as standard output. It has no outbox and does
 * not retry: a write blocks until it is done. Its parallelism is 1. */
#ifndef WEIR_CONNECTORS_FILE_PRINT_H
#define WEIR_CONNECTORS_FILE_PRINT_H

#include <stdio.h>

#include "connectors/sink/sink.h"
#include "connectors/sink/sink_record.h"

struct print_settings {
    struct sink_options options;
    FILE *file;
    bool readable; /* It writes the display form, and not the body. */
    bool may_lose; /* A failure to write is logged, and the job goes on. */
    void (*on_record)(void *context, const struct sink_record *record); /* May be NULL. */
    void *context;
};

extern const struct operator_type print_sink;

#endif
