/* A pool's blocks do not overlap, and what one size has given back serves another. */
#include "base/memory/pool.h"

#include "tests/unit/support/harness.h"

enum { BLOCKS = 3000, SLAB_BYTES = 64 * 1024 };

struct block {
    unsigned char *bytes;
    size_t size;
};

static void give_back(struct pool *pool, struct block *block, unsigned char mark) {
    if (!block->size) return;
    assert_true(block->bytes[0] == mark && !memcmp(block->bytes, block->bytes + 1, block->size - 1));
    pool_give(pool, block->bytes, block->size);
    block->size = 0;
}

static void blocks_keep_their_contents(void **state) {
    (void)state;
    static struct block blocks[BLOCKS];
    struct pool pool = {0};
    uint64_t seed = 1;
    for (size_t step = 0; step < 20 * (size_t)BLOCKS; step++) {
        size_t i = random_below(&seed, BLOCKS);
        give_back(&pool, &blocks[i], (unsigned char)i);
        if (step % 1000 == 0) pool_trim(&pool);
        blocks[i].size = 1 + random_below(&seed, (size_t)16 << random_below(&seed, 12));
        blocks[i].bytes = memset(pool_take(&pool, blocks[i].size), (unsigned char)i, blocks[i].size);
        assert_true(pool.bytes_held >= pool.bytes_taken);
    }
    for (size_t i = 0; i < BLOCKS; i++) give_back(&pool, &blocks[i], (unsigned char)i);
    assert_true(!pool.bytes_taken && !pool.bytes_held && pool.bytes_spare);
    pool_trim(&pool);
    assert_int_equal(pool.bytes_spare, 0);
    pool_fini(&pool);
}

static void bursts_of_different_sizes_share_memory(void **state) {
    (void)state;
    enum { BURST_BYTES = 4 << 20, SIZE_MIN = 256 };
    static void *blocks[BURST_BYTES / SIZE_MIN];
    struct pool pool = {0};
    for (size_t size = SIZE_MIN; size < POOL_BYTES_MAX; size += size / 3) {
        for (size_t i = 0; i < BURST_BYTES / size; i++) blocks[i] = pool_take(&pool, size);
        assert_in_range(pool.bytes_held + pool.bytes_spare, BURST_BYTES - SLAB_BYTES, BURST_BYTES * 3 / 2);
        for (size_t i = 0; i < BURST_BYTES / size; i++) pool_give(&pool, blocks[i], size);
    }
    pool_fini(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_keep_their_contents),
        cmocka_unit_test(bursts_of_different_sizes_share_memory),
    };
    return RUN_TESTS(tests);
}
