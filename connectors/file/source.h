/* A source that reads files to their end. It may have several tasks if the files are worth sharing. */
#ifndef WEIR_CONNECTORS_FILE_SOURCE_H
#define WEIR_CONNECTORS_FILE_SOURCE_H

#include "connectors/file/fileset.h"

enum file_ending {
    FILES_END_INPUT,
    FILES_STEP_ASIDE, /* The job has other sources, and the files only stop holding time back. */
    FILES_STOP_JOB,   /* As a signal would, so that a last checkpoint keeps the started matches. */
};

struct file_source_settings {
    const struct source_settings *common;
    struct fileset *files;
    bool drain; /* At the end every deadline passes, and not only those up to the last event. */
    enum file_ending at_end;
};

extern const struct operator_type file_source;

#endif
