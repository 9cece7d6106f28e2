/* Pattern files and folders of them, as a source of updates. */
#ifndef WEIR_CEP_UPDATES_RULE_FILES_H
#define WEIR_CEP_UPDATES_RULE_FILES_H

#include "cep/rules/registry.h"

/* What they are called, all together, as the origin of an update. */
#define RULE_FILES_NAME "the rule files"

/* The spec's pattern files. A folder stands for the *.cep files in and below it, in the order of their
 * names, and hidden entries are left out. `diagnostics` may be NULL. */
GPtrArray *rule_files_list(const struct job_spec *spec, struct diagnostics *diagnostics);

/* Reads the files, and commits one update with all that differs from `as_read`, which maps names to texts and
 * is replaced on success. If nothing differs, there is no update, unless the registry has none yet. At a
 * reload, the update carries the warnings. */
bool rule_files_load(struct rule_registry *registry, GHashTable **as_read, bool is_reload,
                     struct diagnostics *diagnostics);

#endif
