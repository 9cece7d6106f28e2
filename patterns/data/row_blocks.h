/* The memory of an edition's rows, which are only ever added. Rows never move, and can be visited in the
 * order in which they lie. Past some size, each block is paged out when it is full. */
#ifndef WEIR_PATTERNS_DATA_ROW_BLOCKS_H
#define WEIR_PATTERNS_DATA_ROW_BLOCKS_H

#include <stddef.h>

#include "base/text/text.h"

/* Zeroed, it keeps all in memory. */
struct row_paging {
    size_t after_bytes;
    /* Gets whole pages of a mapping that will not change again. It may map a file of the same bytes in their
     * place. */
    void (*page_out)(const void *context, void *pages, size_t size);
    const void *context;
};

struct row_blocks;

struct row_blocks *row_blocks_new(struct row_paging paging);
void row_blocks_free(struct row_blocks *blocks);
/* Aligned to 8 bytes. It must be filled before the next call. */
void *row_blocks_add(struct row_blocks *blocks, size_t size);
size_t row_blocks_count(const struct row_blocks *blocks);
/* What has been added to that block, each piece rounded up to 8 bytes. */
struct text row_blocks_at(const struct row_blocks *blocks, size_t index);

#endif
