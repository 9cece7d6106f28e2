#include "base/containers/ring.h"

#include <string.h>

void ring_fini(struct ring *ring, struct pool *pool, size_t item_size) {
    if (ring->capacity) pool_give(pool, ring->items, ring->capacity * item_size);
    *ring = (struct ring){0};
}

void ring_resize(struct ring *ring, struct pool *pool, size_t item_size, size_t capacity) {
    struct ring moved = {pool_take(pool, capacity * item_size), 0, ring->count, capacity};
    for (size_t i = 0; i < ring->count; i++)
        memcpy(moved.items + i * item_size, ring_at(ring, i, item_size), item_size);
    ring_fini(ring, pool, item_size);
    *ring = moved;
}
