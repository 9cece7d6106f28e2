#include "base/containers/ring.h"

#include <string.h>

void ring_fini(struct ring *ring, struct pool *pool, size_t item_size) {
    if (ring->capacity) pool_give(pool, ring->items, ring->capacity * item_size);
    *ring = (struct ring){0};
}

static void resize(struct ring *ring, struct pool *pool, size_t item_size, size_t capacity) {
    struct ring moved = {pool_take(pool, capacity * item_size), 0, ring->count, capacity};
    for (size_t i = 0; i < ring->count; i++)
        memcpy(moved.items + i * item_size, ring_at(ring, i, item_size), item_size);
    ring_fini(ring, pool, item_size);
    *ring = moved;
}

void *ring_push(struct ring *ring, struct pool *pool, size_t item_size) {
    if (ring->count == ring->capacity) resize(ring, pool, item_size, ring->capacity ? ring->capacity * 2 : 2);
    return ring_at(ring, ring->count++, item_size);
}

void ring_pop_first(struct ring *ring, struct pool *pool, size_t item_size) {
    ring->first++;
    if (--ring->count * 8 < ring->capacity && ring->capacity > 16)
        resize(ring, pool, item_size, ring->capacity / 4);
}
