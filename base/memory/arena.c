#include "base/memory/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"

enum { BLOCK_BYTES_MIN = 512, BLOCK_BYTES_MAX = 256 * 1024 };

struct block {
    struct block *older;
    size_t size;
    char bytes[];
};

struct owned {
    struct owned *older;
    void *resource;
    void (*release)(void *);
};

struct arena {
    struct block *newest;
    size_t used; /* Of the newest block. */
    struct owned *owned;
};

struct arena *arena_new(void) {
    return alloc_zeroed(1, sizeof(struct arena));
}

void arena_reset(struct arena *arena) {
    for (; arena->owned; arena->owned = arena->owned->older) arena->owned->release(arena->owned->resource);
    while (arena->newest && arena->newest->older) {
        struct block *older = arena->newest->older;
        arena->newest->older = older->older;
        free(older);
    }
    arena->used = 0;
}

void arena_free(struct arena *arena) {
    if (!arena) return;
    arena_reset(arena);
    free(arena->newest);
    free(arena);
}

static void add_block(struct arena *arena, size_t needed) {
    size_t size = arena->newest ? arena->newest->size * 2 : BLOCK_BYTES_MIN;
    if (size > BLOCK_BYTES_MAX) size = BLOCK_BYTES_MAX;
    if (size < needed) size = needed;
    struct block *block = alloc_bytes(sizeof *block + size);
    *block = (struct block){arena->newest, size};
    arena->newest = block;
    arena->used = 0;
}

void *arena_alloc(struct arena *arena, size_t size) {
    size = align8(size);
    if (!arena->newest || arena->newest->size - arena->used < size) add_block(arena, size);
    char *memory = arena->newest->bytes + arena->used;
    arena->used += size;
    return memset(memory, 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = arena_alloc(arena, size);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size) {
    if (count & (count - 1)) return items; /* Capacities are powers of two. */
    void *larger = arena_alloc(arena, (count ? count * 2 : 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

void arena_own(struct arena *arena, void *resource, void (*release)(void *)) {
    struct owned *owned = arena_alloc(arena, sizeof *owned);
    *owned = (struct owned){arena->owned, resource, release};
    arena->owned = owned;
}
