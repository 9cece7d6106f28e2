#include "base/memory/pool.h"

#include <stdbool.h>
#include <stdlib.h>

enum { SLAB_BYTES = 256 * 1024, SLAB_HEADER_BYTES = 16, PREFETCHED_BYTES_MAX = 512 };

/* Under AddressSanitizer every block comes from malloc, so that misuse of one is seen. */
static bool pooled(size_t size) {
#ifdef __SANITIZE_ADDRESS__
    return size == 0;
#else
    return size <= POOL_BYTES_MAX;
#endif
}

static size_t class_of(size_t size) {
    if (size <= POOL_FINE_BYTES) return (size + 15) / 16;
    return POOL_FINE_BYTES / 16 + (size_t)(64 - __builtin_clzll((size - 1) / POOL_FINE_BYTES));
}

static size_t class_bytes(size_t class) {
    return class <= POOL_FINE_BYTES / 16 ? class * 16
                                         : (size_t)POOL_FINE_BYTES << (class - POOL_FINE_BYTES / 16);
}

static void *carve(struct pool *pool, size_t bytes) {
    if (pool->fresh_bytes < bytes) {
        size_t size = pool->slab_bytes < HUGE_PAGE_BYTES ? SLAB_BYTES : HUGE_PAGE_BYTES;
        struct pool_link *slab = alloc_scattered(size);
        slab->next = pool->slabs;
        pool->slabs = slab;
        pool->slab_bytes += size;
        pool->fresh = (char *)slab + SLAB_HEADER_BYTES;
        pool->fresh_bytes = size - SLAB_HEADER_BYTES;
    }
    void *block = pool->fresh;
    pool->fresh += bytes;
    pool->fresh_bytes -= bytes;
    return block;
}

void *pool_take(struct pool *pool, size_t size) {
    pool->bytes_taken += size;
    if (!pooled(size)) return alloc_scattered(size);
    size_t class = class_of(size);
    struct pool_link *block = pool->unused[class];
    if (!block) return carve(pool, class_bytes(class));
    pool->unused[class] = block->next;
    prefetch_lines(block->next, size < PREFETCHED_BYTES_MAX ? size : PREFETCHED_BYTES_MAX);
    return block;
}

void pool_give(struct pool *pool, void *block, size_t size) {
    pool->bytes_taken -= size;
    if (!pooled(size)) {
        free(block);
        return;
    }
    struct pool_link *link = block, **list = &pool->unused[class_of(size)];
    link->next = *list;
    *list = link;
}

void pool_fini(struct pool *pool) {
    while (pool->slabs) {
        struct pool_link *next = pool->slabs->next;
        free(pool->slabs);
        pool->slabs = next;
    }
    *pool = (struct pool){0};
}
