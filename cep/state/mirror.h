/* Keeps a worker's registry the same as the leader's. Both restore one checkpoint, and the leader then sends
 * each update as it has come out: with the numbers of its fields, variables and members, on which batches
 * rely. */
#ifndef WEIR_CEP_STATE_MIRROR_H
#define WEIR_CEP_STATE_MIRROR_H

#include "base/value/wire.h"
#include "cep/rules/registry.h"

/* How much of the leader's registry the workers have. */
struct mirror {
    uint32_t fields, variables;
    uint64_t updates;
};

/* Each writes what is new. A worker needs the fields before it restores, and the rest after that. */
void mirror_write_fields(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out);
void mirror_write_updates(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out);

void mirror_read_fields(struct rule_registry *registry, struct wire *wire);
/* Commits them. */
bool mirror_read_updates(struct rule_registry *registry, struct wire *wire, struct error *err);

#endif
