/* Memory comes in regions of the size of a huge page, and aligned like one. So a block's address leads to the
 * record of its slab:
 *
 *     region:  | records | slab 0 | slab 1 | ... | slab 31 |
 */
#include "base/memory/pool.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SLAB_BYTES = 64 * 1024, SLABS = HUGE_PAGE_BYTES / SLAB_BYTES, RECORD_BYTES = 4096 };
enum { PREFETCHED_BYTES_MAX = 512 };

struct free_block {
    struct free_block *next;
};

struct slab {
    _Alignas(LINE_BYTES) struct free_block *unused;
    char *fresh; /* The blocks from here on have never been taken. */
    uint32_t used, capacity;
    struct slab *previous, *next;
};

struct region {
    struct slab slabs[SLABS];
    struct region *next;
    unsigned returned; /* A bit for each slab that has been returned to the system. */
};

/* Under AddressSanitizer every block comes from malloc, so that misuse of one is seen. */
static bool is_pooled(size_t size) {
#ifdef __SANITIZE_ADDRESS__
    return size == 0;
#else
    return size <= POOL_BYTES_MAX;
#endif
}

static size_t class_of(size_t size) {
    if (size <= POOL_FINE_BYTES) return (size + 15) / 16;
    size_t doublings = (size_t)(63 - __builtin_clzll((size - 1) / POOL_FINE_BYTES));
    return POOL_FINE_BYTES / 16 + 4 * doublings + ((size - 1) >> doublings) / (POOL_FINE_BYTES / 4) - 3;
}

static size_t class_bytes(size_t class) {
    if (class <= POOL_FINE_BYTES / 16) return class * 16;
    size_t step = class - POOL_FINE_BYTES / 16 - 1;
    return (5 + step % 4) * (POOL_FINE_BYTES / 4) << step / 4;
}

static struct region *region_of(const void *address) {
    return (struct region *)((const char *)address - (uintptr_t)address % HUGE_PAGE_BYTES);
}

static size_t index_of(const struct slab *slab) {
    return (size_t)(slab - region_of(slab)->slabs);
}

static char *start_of(const struct slab *slab) {
    return (char *)region_of(slab) + (index_of(slab) ? index_of(slab) * SLAB_BYTES : RECORD_BYTES);
}

static size_t size_of(const struct slab *slab) {
    return SLAB_BYTES - (index_of(slab) ? 0 : RECORD_BYTES);
}

static void list_add(struct slab **list, struct slab *slab) {
    slab->previous = NULL;
    slab->next = *list;
    if (*list) (*list)->previous = slab;
    *list = slab;
}

static struct slab *list_remove(struct slab **list, struct slab *slab) {
    *(slab->previous ? &slab->previous->next : list) = slab->next;
    if (slab->next) slab->next->previous = slab->previous;
    return slab;
}

/* The first has small pages, since many pools never fill it. */
static void add_region(struct pool *pool) {
    size_t size = HUGE_PAGE_BYTES;
    char *mapped = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) alloc_exhausted(size);
    struct region *region = region_of(mapped + size);
    size_t before = (size_t)((char *)region - mapped);
    munmap(mapped, before);
    if (before < size) munmap((char *)region + size, size - before);
    madvise(region, size, pool->regions ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    region->next = pool->regions;
    pool->regions = region;
    for (size_t i = SLABS; i--;) list_add(&pool->absent, &region->slabs[i]);
}

static struct slab *take_absent(struct pool *pool) {
    if (!pool->absent) add_region(pool);
    struct slab *slab = list_remove(&pool->absent, pool->absent);
    struct region *region = region_of(slab);
    if (region->returned == 1U << index_of(slab)) madvise(region, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    region->returned &= ~(1U << index_of(slab));
    return slab;
}

static __attribute__((noinline)) struct slab *open_slab(struct pool *pool, size_t class) {
    if (pool->empty) pool->bytes_spare -= SLAB_BYTES;
    struct slab *slab = pool->empty ? list_remove(&pool->empty, pool->empty) : take_absent(pool);
    *slab =
        (struct slab){.fresh = start_of(slab), .capacity = (uint32_t)(size_of(slab) / class_bytes(class))};
    pool->bytes_held += SLAB_BYTES;
    list_add(&pool->with_room[class], slab);
    return slab;
}

static __attribute__((noinline)) void *take_loose(struct pool *pool, size_t size) {
    size_t reused = size < pool->loose_bytes_spare ? size : pool->loose_bytes_spare;
    pool->loose_bytes_spare -= reused;
    pool->bytes_spare -= reused;
    pool->bytes_held += size;
    return alloc_scattered(size);
}

void *pool_take(struct pool *pool, size_t size) {
    pool->bytes_taken += size;
    if (!is_pooled(size)) return take_loose(pool, size);
    size_t class = class_of(size);
    struct slab *slab = pool->with_room[class] ? pool->with_room[class] : open_slab(pool, class);
    void *block = slab->unused;
    if (block) {
        slab->unused = slab->unused->next;
    } else {
        block = slab->fresh;
        slab->fresh += class_bytes(class);
    }
    if (++slab->used == slab->capacity) slab = list_remove(&pool->with_room[class], slab)->next;
    if (slab)
        prefetch_lines(slab->unused ? (void *)slab->unused : slab->fresh,
                       size < PREFETCHED_BYTES_MAX ? size : PREFETCHED_BYTES_MAX);
    return block;
}

void pool_give(struct pool *pool, void *block, size_t size) {
    pool->bytes_taken -= size;
    if (!is_pooled(size)) {
        pool->bytes_held -= size;
        pool->bytes_spare += size;
        pool->loose_bytes_spare += size;
        free(block);
        return;
    }
    struct slab *slab = &region_of(block)->slabs[(uintptr_t)block % HUGE_PAGE_BYTES / SLAB_BYTES];
    ((struct free_block *)block)->next = slab->unused;
    slab->unused = block;
    if (slab->used-- == slab->capacity) list_add(&pool->with_room[class_of(size)], slab);
    if (slab->used) return;
    list_add(&pool->empty, list_remove(&pool->with_room[class_of(size)], slab));
    pool->bytes_held -= SLAB_BYTES;
    pool->bytes_spare += SLAB_BYTES;
}

/* The system would fill the holes of a region again, to make a huge page of it. */
void pool_trim(struct pool *pool) {
    while (pool->empty) {
        struct slab *slab = list_remove(&pool->empty, pool->empty);
        struct region *region = region_of(slab);
        if (!region->returned) madvise(region, HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
        region->returned |= 1U << index_of(slab);
        madvise(start_of(slab), size_of(slab), MADV_DONTNEED);
        list_add(&pool->absent, slab);
    }
    if (pool->loose_bytes_spare >= HUGE_PAGE_BYTES) malloc_trim(0);
    pool->bytes_spare = pool->loose_bytes_spare = 0;
}

void pool_fini(struct pool *pool) {
    while (pool->regions) {
        struct region *next = pool->regions->next;
        munmap(pool->regions, HUGE_PAGE_BYTES);
        pool->regions = next;
    }
    *pool = (struct pool){0};
}
