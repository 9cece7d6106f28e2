/* What whoever controls a job may tell its sources, as a broadcast event. */
#ifndef WEIR_CONNECTORS_SOURCE_COMMAND_H
#define WEIR_CONNECTORS_SOURCE_COMMAND_H

#include "connectors/format/lookup.h"
#include "streams/api/broadcast.h"

enum flow { FLOW_UNCHANGED, FLOW_PAUSE, FLOW_RESUME, FLOW_STOP };

struct source_command {
    uint64_t plan; /* The number of the one to use from here on, or 0. It must last until the next. */
    enum flow flow;
};

extern const struct broadcast_type source_command_type;

#endif
