/* A source that reads files to their end. It may have several tasks if the files are worth sharing. */
#ifndef WEIR_CONNECTORS_FILE_SOURCE_H
#define WEIR_CONNECTORS_FILE_SOURCE_H

#include "connectors/file/fileset.h"

struct file_source_settings {
    const struct intake_settings *intake;
    struct fileset *files;
    bool drain; /* At the end every deadline passes, and not only those up to the last event. */
    bool stays; /* At the end it only stops holding time back, since the job has other sources. */
};

extern const struct operator_type file_source;

#endif
