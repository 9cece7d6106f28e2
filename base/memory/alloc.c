#include "base/memory/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void alloc_exhausted(size_t size) {
    fprintf(stderr, "weir: out of memory: could not allocate %zu bytes\n", size);
    abort();
}

static void *checked(void *memory, size_t count, size_t item_size) {
    if (!memory) alloc_exhausted(count * item_size);
    return memory;
}

void *alloc_bytes(size_t size) {
    return checked(malloc(size ? size : 1), 1, size);
}

void *alloc_zeroed(size_t count, size_t item_size) {
    return checked(calloc(count ? count : 1, item_size ? item_size : 1), count, item_size);
}

void *alloc_aligned(size_t alignment, size_t size) {
    return checked(aligned_alloc(alignment, size), 1, size);
}

void *alloc_scattered(size_t size) {
    if (size < HUGE_PAGE_BYTES || size % HUGE_PAGE_BYTES) return alloc_bytes(size);
    void *memory = alloc_aligned(HUGE_PAGE_BYTES, size);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

char *alloc_string(const char *string) {
    return checked(strdup(string), 1, strlen(string) + 1);
}

void *alloc_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t doubled = *capacity < 4 ? 8 : *capacity * 2;
    *capacity = needed > doubled ? needed : doubled;
    return checked(reallocarray(items, *capacity, item_size), *capacity, item_size);
}
