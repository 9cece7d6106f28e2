/* What whoever controls a job may tell its sources, as a broadcast event. */
#ifndef WEIR_CONNECTORS_COMMAND_H
#define WEIR_CONNECTORS_COMMAND_H

#include "connectors/format/lookup.h"
#include "streams/broadcast.h"

struct source_command {
    const struct lookup
        *lookup; /* The fields to decode from here on, or NULL. It must last until the next. */
    bool stop;
};

extern const struct broadcast_type source_command_type;

#endif
