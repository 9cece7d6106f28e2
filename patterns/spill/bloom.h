/* A Bloom filter of hashes. Each lies in one word, so a test costs one cache miss. A zeroed one has no room,
 * and must not be used. */
#ifndef WEIR_PATTERNS_SPILL_BLOOM_H
#define WEIR_PATTERNS_SPILL_BLOOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With so many hashes in each word, about 2% of the tests for others say yes. */
enum { BLOOM_HASHES_PER_WORD = 6 };

struct bloom {
    uint64_t *words;
    size_t word_count;
};

static inline uint64_t *bloom_word(const struct bloom *bloom, uint64_t hash) {
    return &bloom->words[(uint32_t)hash * (uint64_t)bloom->word_count >> 32];
}

static inline uint64_t bloom_bits(uint64_t hash) {
    uint64_t mixed = hash * UINT64_C(0x9E3779B97F4A7C15), bits = 0;
    for (unsigned shift = 34; shift < 64; shift += 6) bits |= UINT64_C(1) << (mixed >> shift & 63);
    return bits;
}

static inline void bloom_add(struct bloom *bloom, uint64_t hash) {
    *bloom_word(bloom, hash) |= bloom_bits(hash);
}

static inline bool bloom_may_have(const struct bloom *bloom, uint64_t hash) {
    return !(bloom_bits(hash) & ~*bloom_word(bloom, hash));
}

#endif
