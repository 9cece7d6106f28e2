/* Which tables of a cluster's job are partitioned, and which host has each of their rows. Every other table
 * is broadcast: each host has all of it. Outside a cluster there is no such struct, and these functions
 * accept NULL for it unless they say otherwise. */
#ifndef WEIR_CEP_TABLES_SHARDS_H
#define WEIR_CEP_TABLES_SHARDS_H

#include <glib.h>
#include <stdatomic.h>

#include "patterns/data/catalog.h"
#include "streams/checkpoint/store.h"
#include "streams/transport/transport.h"

struct partitioned {
    const char *name;
    struct rows *rows; /* This host's shard, once the catalog has the table. */
};

/* Only `outgrown` changes while the job runs. */
struct shards {
    const struct layout *layout;
    const struct store *store;
    size_t broadcast_bytes; /* A larger table is partitioned. */
    struct partitioned *tables;
    size_t count;
    _Atomic(char *)
        outgrown; /* The name of a broadcast table that has been found to be too large, or NULL. */
};

/* Its index among the partitioned tables, or -1. */
int shards_find(const struct shards *shards, const char *table);
/* Not for NULL. A row lies with the task that owns its key as a rule's key, which `expect keys` relies on. */
uint32_t shards_host(const struct shards *shards, struct text key);
bool shards_keep(const struct shards *shards, const struct variable *table, struct text key);
bool shards_is_too_large(const struct shards *shards, const struct variable *table, uint64_t bytes);
/* Asks for a new layout, in which the table is partitioned. */
void shards_outgrow(struct shards *shards, const char *table);

/* Does that if some table is too large, by these sizes in bytes, which are listed by name. */
void shards_weigh(struct shards *shards, const struct catalog *catalog, GHashTable *sizes);

#endif
