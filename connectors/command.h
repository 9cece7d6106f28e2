/* What whoever controls a job may tell its sources, as a broadcast event. */
#ifndef WEIR_CONNECTORS_COMMAND_H
#define WEIR_CONNECTORS_COMMAND_H

#include "connectors/format/lookup.h"
#include "streams/broadcast.h"

enum flow { FLOW_UNCHANGED, FLOW_PAUSE, FLOW_RESUME, FLOW_STOP };

struct source_command {
    const struct lookup
        *lookup; /* The fields to decode from here on, or NULL. It must last until the next. */
    enum flow flow;
};

extern const struct broadcast_type source_command_type;

#endif
