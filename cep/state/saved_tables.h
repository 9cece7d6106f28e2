/* The rows of tables in checkpoints, of which each writes only what has changed. The leader has the broadcast
 * tables, and every host its shards of the partitioned ones. It belongs to the registry's thread. */
#ifndef WEIR_CEP_STATE_SAVED_TABLES_H
#define WEIR_CEP_STATE_SAVED_TABLES_H

#include "cep/rules/registry.h"
#include "streams/checkpoint/checkpoint.h"

struct saved_tables;

/* Borrows the registry. */
struct saved_tables *saved_tables_new(const struct rule_registry *registry);
/* Accepts NULL. */
void saved_tables_free(struct saved_tables *tables);
/* For each update that all tasks have applied, in that order. */
void saved_tables_note(struct saved_tables *tables, const struct update *update);
/* Adds the tables, and the editions of pending updates. The tasks must have handled all before `done`. */
void saved_tables_write(struct saved_tables *tables, event_time done, struct checkpoint *checkpoint);

/* Names an edition by its place among the edits of all pending updates. */
struct edition_place {
    char text[24];
};

struct edition_place edition_place_of(uint64_t edit);

/* Gives the update an edition of each table. */
bool saved_tables_read(const struct rule_registry *registry, const struct checkpoint *checkpoint,
                       struct update *update, struct error *err);
/* Fills the edition of a pending update's edit. */
bool saved_tables_read_edition(const struct rule_registry *registry, const struct checkpoint *checkpoint,
                               const struct edit *edit, const char *place, struct error *err);

/* The bytes of each table in the checkpoint, which may be NULL, by name. An edition that is not yet in force
 * counts too. */
GHashTable *table_sizes(const struct checkpoint *checkpoint);

#endif
