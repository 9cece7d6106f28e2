/* The registry in a checkpoint: declarations, the rules in force, and the updates whose time is
 * still to come. Rules are kept as their texts, and compiled again. */
#ifndef WEIR_CEP_STATE_SAVED_RULES_H
#define WEIR_CEP_STATE_SAVED_RULES_H

#include "cep/state/edits.h"
#include "streams/checkpoint/checkpoint.h"

/* Every pending update must have its time. The rows of tables and editions are saved_tables_write()'s to add.
 */
void saved_rules_write(const struct rule_registry *registry, struct checkpoint *checkpoint);
/* Commits updates that bring an empty registry to that state. The first has the rules in force. The values of
 * params are the match tasks' to load. */
bool saved_rules_read(struct rule_registry *registry, const struct checkpoint *checkpoint, struct error *err);

/* Adds the input streams that the checkpoint's events came from, if the spec no longer has them. */
void saved_rules_add_streams(struct job_spec *spec, const struct checkpoint *checkpoint);
/* After saved_rules_read(): this process's number for each of the checkpoint's streams, UINT32_MAX where it
 * has none. */
uint32_t *saved_rules_map_streams(struct rule_registry *registry, const struct checkpoint *checkpoint,
                                  struct arena *arena, size_t *count);

#endif
