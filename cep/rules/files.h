/* Reads pattern files and folders of them. */
#ifndef WEIR_CEP_RULES_FILES_H
#define WEIR_CEP_RULES_FILES_H

#include "cep/job/setup.h"

/* Reads a whole file of at most `bytes_max` into the arena, less any byte-order mark. */
bool source_read(struct source *source, struct arena *arena, const char *path, size_t bytes_max,
                 struct diagnostics *diagnostics);
/* A folder stands for the *.cep files in and below it, in the order of their names. Hidden entries are left
 * out. */
bool rules_load(struct ruleset *rules, const char *const *paths, size_t count,
                struct diagnostics *diagnostics);
/* Reports each `from` that names no stream of the setup. In the service that is an error. A replay often has
 * only some of the streams, so there it is one only if no rule has anything to read. */
bool rules_check_streams(const struct setup *setup, struct diagnostics *diagnostics);

#endif
