/* A destination that appends a line for each record to whichever file has a path at the time, so that the
 * file may be renamed, removed or truncated under it. Its settings are the path. */
#ifndef WEIR_CONNECTORS_FILE_APPEND_H
#define WEIR_CONNECTORS_FILE_APPEND_H

#include "connectors/sink/delivery.h"

extern const struct destination_type file_destination;

#endif
