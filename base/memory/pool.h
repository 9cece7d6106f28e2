/* Recycles small blocks by size class, so that the steady state never calls malloc.
 * A pool belongs to one task. A zeroed pool is ready for use. */
#ifndef WEIR_BASE_MEMORY_POOL_H
#define WEIR_BASE_MEMORY_POOL_H

#include <stddef.h>

#include "base/memory/alloc.h"

/* Classes are 16 bytes apart up to POOL_FINE_BYTES, and then double up to POOL_BYTES_MAX. */
enum { POOL_FINE_BYTES = 1024, POOL_BYTES_MAX = 32768, POOL_CLASSES = POOL_FINE_BYTES / 16 + 6 };

struct pool_link {
    struct pool_link *next;
};

struct pool {
    struct pool_link *unused[POOL_CLASSES];
    struct pool_link *slabs;
    char *fresh;
    size_t fresh_bytes;
    size_t bytes_taken; /* And not given back. */
    size_t slab_bytes;
};

/* Every block must have been given back. */
void pool_fini(struct pool *pool);
/* Not zeroed. `size` is above zero. */
void *pool_take(struct pool *pool, size_t size) __attribute__((returns_nonnull));
/* `size` is the one that the block was taken with. */
void pool_give(struct pool *pool, void *block, size_t size);

#endif
