/* Reads a file that a user wrote, so that diagnostics can point into it. */
#ifndef WEIR_BASE_REPORT_SOURCE_FILE_H
#define WEIR_BASE_REPORT_SOURCE_FILE_H

#include "base/memory/arena.h"
#include "base/report/diagnostics.h"

/* Reads a whole file of at most `bytes_max` into the arena, less any byte-order mark. */
bool source_read(struct source *source, struct arena *arena, const char *path, size_t bytes_max,
                 struct diagnostics *diagnostics);

#endif
