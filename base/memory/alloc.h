/* Heap allocation that never returns NULL: out of memory prints the size requested and aborts. */
#ifndef WEIR_BASE_MEMORY_ALLOC_H
#define WEIR_BASE_MEMORY_ALLOC_H

#include <stddef.h>

_Noreturn void alloc_exhausted(size_t size);
void *alloc_bytes(size_t size) __attribute__((returns_nonnull));
void *alloc_zeroed(size_t count, size_t item_size) __attribute__((returns_nonnull));
/* `size` is a multiple of `alignment`. */
void *alloc_aligned(size_t alignment, size_t size) __attribute__((returns_nonnull));
/* For memory that is read at random: from HUGE_PAGE_BYTES on it asks for huge pages, which spare most TLB
 * misses. */
enum { HUGE_PAGE_BYTES = 2 << 20 };
void *alloc_scattered(size_t size) __attribute__((returns_nonnull));
char *alloc_string(const char *string) __attribute__((returns_nonnull));
void *alloc_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* Returns `items`, moved if need be so that it has room for `needed` of them. */
static inline void *alloc_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    return items && needed <= *capacity ? items : alloc_grow(items, capacity, needed, item_size);
}

enum { LINE_BYTES = 64 };

/* Starts to bring memory into the cache. Without the empty statement, GCC drops every call of a function that
 * only prefetches, as having no effect. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* Accepts NULL. */
static inline void prefetch_lines(const void *start, size_t bytes) {
    for (size_t at = 0; start && at < bytes; at += LINE_BYTES) prefetch((const char *)start + at);
}

static inline size_t align8(size_t size) {
    return (size + 7) & ~(size_t)7;
}

#endif
