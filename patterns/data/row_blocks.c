#include "patterns/data/row_blocks.h"

#include <glib.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory/alloc.h"

/* A process has at most some 65,000 mappings, so those are large. */
enum { HEAP_BYTES_MIN = 512, HEAP_BYTES_MAX = 256 << 10, MAPPED_BYTES = 4 << 20 };

struct block {
    char *bytes;
    size_t used, size;
    bool is_mapped;
};

struct row_blocks {
    struct row_paging paging;
    struct block *all;
    size_t count, capacity, bytes;
};

struct row_blocks *row_blocks_new(struct row_paging paging) {
    struct row_blocks *blocks = alloc_bytes(sizeof *blocks);
    *blocks = (struct row_blocks){.paging = paging};
    return blocks;
}

void row_blocks_free(struct row_blocks *blocks) {
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->all[i].is_mapped) {
            munmap(blocks->all[i].bytes, blocks->all[i].size);
        } else {
            free(blocks->all[i].bytes);
        }
    }
    free(blocks->all);
    free(blocks);
}

static struct block block_new(const struct row_blocks *blocks, size_t needed) {
    if (!blocks->paging.page_out || blocks->bytes < blocks->paging.after_bytes) {
        size_t size = MAX(needed, CLAMP(blocks->bytes, HEAP_BYTES_MIN, HEAP_BYTES_MAX));
        return (struct block){alloc_bytes(size), 0, size, false};
    }
    size_t size = (needed + MAPPED_BYTES - 1) / MAPPED_BYTES * MAPPED_BYTES;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) alloc_exhausted(size);
    return (struct block){bytes, 0, size, true};
}

void *row_blocks_add(struct row_blocks *blocks, size_t size) {
    struct block *last = blocks->count ? &blocks->all[blocks->count - 1] : NULL;
    size = align8(size);
    if (!last || last->size - last->used < size) {
        if (last && last->is_mapped) blocks->paging.page_out(blocks->paging.context, last->bytes, last->size);
        blocks->all = alloc_reserve(blocks->all, &blocks->capacity, blocks->count + 1, sizeof *blocks->all);
        last = &blocks->all[blocks->count++];
        *last = block_new(blocks, size);
        blocks->bytes += last->size;
    }
    last->used += size;
    return last->bytes + last->used - size;
}

size_t row_blocks_count(const struct row_blocks *blocks) {
    return blocks->count;
}

struct text row_blocks_at(const struct row_blocks *blocks, size_t index) {
    return (struct text){blocks->all[index].bytes, blocks->all[index].used};
}
