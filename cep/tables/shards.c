#include "cep/tables/shards.h"

#include "base/containers/hash.h"
#include "patterns/data/rows.h"
#include "patterns/route/key.h"
#include "streams/api/record.h"

int shards_find(const struct shards *shards, const char *table) {
    for (size_t i = 0; shards && i < shards->count; i++) {
        if (strcmp(shards->tables[i].name, table) == 0) return (int)i;
    }
    return -1;
}

uint32_t shards_host(const struct shards *shards, struct text key) {
    struct buffer whole = {0};
    char room[VALUE_TEXT_BYTES];
    key_add_part(&whole, row_key_usual(key, room));
    uint32_t task = key_owner(hash_bytes(whole.data, whole.size), layout_slots(shards->layout));
    buffer_fini(&whole);
    return layout_host(shards->layout, task);
}

bool shards_keep(const struct shards *shards, const struct variable *table, struct text key) {
    return shards_find(shards, table->id) < 0 || shards_host(shards, key) == shards->layout->own;
}

bool shards_is_too_large(const struct shards *shards, const struct variable *table, uint64_t bytes) {
    return shards && bytes > shards->broadcast_bytes && shards_find(shards, table->id) < 0;
}

void shards_outgrow(struct shards *shards, const char *table) {
    if (!shards->outgrown) shards->outgrown = g_strdup(table);
}

void shards_weigh(struct shards *shards, const struct catalog *catalog, GHashTable *sizes) {
    for (uint32_t i = 0; shards && i < catalog_size(catalog); i++) {
        const struct variable *table = catalog_at(catalog, i);
        if (table->rows &&
            shards_is_too_large(shards, table, GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, table->id))))
            shards_outgrow(shards, table->id);
    }
}
