/* Variables, rows and edits as bytes: for checkpoints, and for the registries of other hosts. */
#ifndef WEIR_CEP_STATE_EDITS_H
#define WEIR_CEP_STATE_EDITS_H

#include "base/value/wire.h"
#include "cep/rules/registry.h"

/* By its id. */
void variable_save(struct buffer *out, const struct variable *variable);
/* NULL if the wire fails. */
const struct variable *variable_load(struct wire *wire, const struct catalog *catalog);
/* With all that it takes to add it to a catalog. The model borrows from the wire. */
void variable_save_model(struct buffer *out, const struct variable *variable);
struct variable variable_load_model(struct wire *wire);

/* A row_visitor, whose context is a buffer. */
void row_save(void *out, struct text key, struct text cells);
/* Reads the wire to its end, and adds the rows that this host keeps. */
void rows_load(struct wire *wire, const struct rule_registry *registry, const struct variable *table,
               struct edition *edition);

/* With a `place`, an edition's rows are left out, and that text says where they are. */
void edit_save(struct buffer *out, const struct edit *edit, const char *place);
/* Adds it to the update. If it returns a place, the caller fills the edition of the update's last edit. */
const char *edit_load(struct wire *wire, const struct rule_registry *registry, struct update *update);

#endif
