/* An open-addressing table of items that the caller owns, found by a hash that the caller computes.
 * It shrinks as it empties. A zeroed table is ready for use.
 *
 *     for (size_t at = table_first(table, hash); (item = table_next(table, hash, &at));) ...
 *
 * visits the items that have that hash, among which the caller picks its own. */
#ifndef WEIR_BASE_CONTAINERS_TABLE_H
#define WEIR_BASE_CONTAINERS_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_slot {
    uint64_t hash;
    void *item; /* NULL in a free slot. */
};

struct pool;

struct table {
    struct table_slot *slots;
    size_t capacity, count;
    struct pool *pool; /* NULL, or where its slots come from: many small tables are then on few pages. */
};

void table_fini(struct table *table);
void table_reserve(struct table *table, size_t count);
void table_add(struct table *table, uint64_t hash, void *item);
/* The item must be there. */
void table_remove(struct table *table, uint64_t hash, const void *item);

static inline size_t table_first(const struct table *table, uint64_t hash) {
    return hash & (table->capacity - 1);
}

static inline void *table_next(const struct table *table, uint64_t hash, size_t *at) {
    if (!table->count) return NULL;
    for (;;) {
        const struct table_slot *slot = &table->slots[*at];
        *at = (*at + 1) & (table->capacity - 1);
        if (!slot->item || slot->hash == hash) return slot->item;
    }
}

#endif
