/* Memory for things that die together. An arena belongs to one thread at a time. */
#ifndef WEIR_BASE_MEMORY_ARENA_H
#define WEIR_BASE_MEMORY_ARENA_H

#include <stddef.h>

#include "base/assert/invariant.h"

struct arena;

struct arena *arena_new(void);
/* Accepts NULL. */
void arena_free(struct arena *arena);
/* Ends the life of everything allocated, and keeps one block for reuse. */
void arena_reset(struct arena *arena);

/* Zeroed, and aligned to 8 bytes. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns `items`, or a copy of it, with a zeroed item at index `count`. The array must have been built by
 * this function alone, starting from NULL. */
void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size)
    __attribute__((returns_nonnull));
/* Calls `release(resource)` when the arena is freed or reset. */
void arena_own(struct arena *arena, void *resource, void (*release)(void *));

#endif
