/* What the registry's rules and tables were last loaded from. It is kept in checkpoints, so that a restart
 * loads only what has changed, and does not undo the updates that came since. */
#ifndef WEIR_CEP_CONTROL_LAST_LOAD_H
#define WEIR_CEP_CONTROL_LAST_LOAD_H

#include "cep/rules/registry.h"
#include "streams/checkpoint/checkpoint.h"

/* One of the spec's tables. */
struct loaded_table {
    const struct variable *table;
    bool is_loaded;        /* It has been filled from its topic, or from a file. */
    uint64_t digest;       /* Of the file's rows, or 0 for none. */
    event_time changed_at; /* Of that file, on whichever node of a cluster read it. */
};

struct last_load {
    GHashTable *rule_texts; /* The rule files' texts by name, as of their last good reading. */
    event_time rules_changed_at;
    struct loaded_table *tables; /* In the spec's order. */
};

void last_load_init(struct last_load *last_load, const struct job_spec *spec);
void last_load_fini(struct last_load *last_load);
void last_load_save(const struct last_load *last_load, const struct job_spec *spec,
                    struct checkpoint *checkpoint);
/* The registry must have been restored. */
bool last_load_restore(struct last_load *last_load, const struct rule_registry *registry,
                       const struct checkpoint *checkpoint, struct error *err);
/* After the rule files have been read: finds each table's variable, and reports those that no file declares.
 */
void last_load_find_tables(struct last_load *last_load, const struct rule_registry *registry,
                           struct diagnostics *diagnostics);

#endif
