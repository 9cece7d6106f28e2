/* Arrays that grow in a pool. One with no room is NULL. */
#ifndef WEIR_BASE_MEMORY_ARRAY_H
#define WEIR_BASE_MEMORY_ARRAY_H

#include <stdint.h>
#include <string.h>

#include "base/assert/invariant.h"
#include "base/memory/pool.h"

static inline void array_free(struct pool *pool, void *items, uint32_t capacity, size_t item_size) {
    if (items) pool_give(pool, items, capacity * item_size);
}

/* Returns `items`, moved if need be so that it has room for `needed` of them. */
static inline void *array_reserve(struct pool *pool, void *items, uint32_t *capacity, size_t needed,
                                  size_t item_size) {
    if (items && needed <= *capacity) return items;
    size_t room = needed + needed / 2 + 4;
    INVARIANT(room <= UINT32_MAX);
    void *larger = pool_take(pool, room * item_size);
    if (items) memcpy(larger, items, *capacity * item_size);
    array_free(pool, items, *capacity, item_size);
    *capacity = (uint32_t)room;
    return larger;
}

#endif
