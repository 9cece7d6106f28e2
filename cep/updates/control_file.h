/* A control file: control messages, one on each line, that are all known before the first event. */
#ifndef WEIR_CEP_UPDATES_CONTROL_FILE_H
#define WEIR_CEP_UPDATES_CONTROL_FILE_H

#include "cep/rules/registry.h"

/* Commits the updates of the spec's control file in order of time. A bad one is logged, and counted in
 * `rejected`. */
bool control_file_load(struct rule_registry *registry, uint64_t *rejected, struct error *err);

#endif
