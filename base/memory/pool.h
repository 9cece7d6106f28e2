/* Recycles small blocks by size class, so that the steady state never calls malloc. A slab has blocks of one
 * class, and serves any class again once it is empty. A pool belongs to one task. A zeroed pool is ready for
 * use. */
#ifndef WEIR_BASE_MEMORY_POOL_H
#define WEIR_BASE_MEMORY_POOL_H

#include <stddef.h>

#include "base/memory/alloc.h"

/* Classes are 16 bytes apart up to POOL_FINE_BYTES. From there to POOL_BYTES_MAX, each doubling has four. */
enum { POOL_FINE_BYTES = 1024, POOL_BYTES_MAX = 16384, POOL_CLASSES = POOL_FINE_BYTES / 16 + 17 };

struct pool {
    size_t bytes_taken; /* And not given back. */
    size_t bytes_held;  /* The same, with the rest of every slab that is not empty. */
    size_t bytes_spare; /* What pool_trim() would return to the system. */

    size_t loose_bytes_spare;             /* The part of that which malloc has. */
    struct slab *with_room[POOL_CLASSES]; /* Each is the first of a list, as are the next three. */
    struct slab *empty, *absent;          /* The system has the memory of those that are absent. */
    struct region *regions;
};

/* Every block must have been given back. */
void pool_fini(struct pool *pool);
/* Not zeroed. `size` is above zero. */
void *pool_take(struct pool *pool, size_t size) __attribute__((returns_nonnull));
/* `size` is the one that the block was taken with. */
void pool_give(struct pool *pool, void *block, size_t size);
void pool_trim(struct pool *pool);

#endif
