/* A queue of items of one size that can also be taken from the back. It grows and shrinks in a pool's memory,
 * at a constant amortised cost. Starts zeroed. */
#ifndef WEIR_BASE_CONTAINERS_RING_H
#define WEIR_BASE_CONTAINERS_RING_H

#include "base/memory/pool.h"

struct ring {
    char *items;
    size_t first, count, capacity; /* The capacity is a power of two. */
};

static inline void *ring_at(const struct ring *ring, size_t index, size_t item_size) {
    return ring->items + ((ring->first + index) & (ring->capacity - 1)) * item_size;
}

void ring_fini(struct ring *ring, struct pool *pool, size_t item_size);
void ring_resize(struct ring *ring, struct pool *pool, size_t item_size, size_t capacity);

/* Returns the new last item, for the caller to fill. */
static inline void *ring_push(struct ring *ring, struct pool *pool, size_t item_size) {
    if (ring->count == ring->capacity)
        ring_resize(ring, pool, item_size, ring->capacity ? ring->capacity * 2 : 2);
    return ring_at(ring, ring->count++, item_size);
}

static inline void ring_pop_first(struct ring *ring, struct pool *pool, size_t item_size) {
    ring->first++;
    if (--ring->count * 8 < ring->capacity && ring->capacity > 16)
        ring_resize(ring, pool, item_size, ring->capacity / 4);
}

#endif
