/* A source that reads files to their end, always from the one whose time is furthest behind. Its parallelism
 * is 1. */
#ifndef WEIR_CONNECTORS_FILE_SOURCE_H
#define WEIR_CONNECTORS_FILE_SOURCE_H

#include "connectors/intake.h"

struct input_file {
    const struct stream *stream;
    const char *path;
    uint32_t partition; /* Its number among the stream's files. */
};

struct file_source_settings {
    const struct intake_settings *intake;
    const struct input_file *files;
    size_t file_count;
    bool drain; /* At the end every deadline passes, and not only those up to the last event. */
};

extern const struct operator_type file_source;

#endif
