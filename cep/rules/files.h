/* Pattern files and folders of them, as a source of updates. */
#ifndef WEIR_CEP_RULES_FILES_H
#define WEIR_CEP_RULES_FILES_H

#include "cep/rules/registry.h"

/* What they are called, all together, as the origin of an update. */
#define RULE_FILES_NAME "the rule files"

/* The setup's pattern files. A folder stands for the *.cep files in and below it, in the order of their
 * names, and hidden entries are left out. `diagnostics` may be NULL. */
GPtrArray *rule_files_list(const struct setup *setup, struct diagnostics *diagnostics);

/* Reads the files, and commits one update with all that differs from `as_read`, which maps names to texts and
 * is brought up to date. If nothing differs, there is no update, unless the registry has none yet. */
bool rule_files_load(struct rule_registry *registry, GHashTable *as_read, struct diagnostics *diagnostics);

/* Reports each `from` that names no stream of the setup. In the service that is an error. A replay often has
 * only some of the streams, so there it is one only if no rule has anything to read. */
void rules_check_streams(const struct rule_registry *registry, const struct ruleset *rules,
                         struct diagnostics *diagnostics);

#endif
