/* The inside of the store, for its own three files.
 *
 * Each version has a hash table of its keys. Beside these is one table of buckets for all versions, addressed
 * by the key alone. A bucket finds the key's compact starts, and tells whether any version's table may have
 * the key. So an event that neither starts nor continues a match costs one cache miss, however many rules it
 * was routed to. */
#ifndef WEIR_PATTERNS_ENGINE_KEYS_LAYOUT_H
#define WEIR_PATTERNS_ENGINE_KEYS_LAYOUT_H

#include "patterns/engine/keys.h"

enum { CELLS = 24, FILTER_COUNTERS = 8, START_NAME_BYTES = 40 /* Room for a UUID. */ };

struct bucket {
    uint8_t tags[CELLS]; /* From the key and the slot. Zero in a free cell. */
    /* A counting filter of the keys in tables. A count that reaches UINT8_MAX stays there. */
    uint8_t filter[FILTER_COUNTERS];
    uint32_t places[CELLS]; /* In the queues of compact starts. */
};

struct key_store {
    struct workspace *work;
    struct runner *runner;
    const GPtrArray *versions;
    GArray *start_gates; /* By slot: those that matter to a key of which its bucket knows nothing. */
    struct pool pool;    /* For tables and queues, which do not count against the limit. */
    struct bucket *buckets;
    size_t bucket_count; /* A power of two. */
    GPtrArray *queues;
    size_t start_count, starts_since_sweep, bytes_max;
    struct fast_paths *fast_paths;
    bool compacts, prefetches;
    uint64_t compacted, prefetched;
};

static inline struct bucket *bucket_of(const struct key_store *store, uint64_t hash) {
    return &store->buckets[(uint32_t)hash & (store->bucket_count - 1)];
}

static inline uint8_t tag_of(uint64_t hash, uint32_t slot) {
    uint8_t tag = (uint8_t)((hash >> 24) + slot);
    return tag + !tag;
}

static inline uint8_t *filter_count(struct bucket *bucket, uint64_t hash, uint32_t slot) {
    return &bucket->filter[((hash >> 24) + slot) % FILTER_COUNTERS];
}

/* For a key that enters its version's table, or leaves it. */
static inline void filter_change(const struct key_store *store, const struct version *version, uint64_t hash,
                                 int change) {
    uint8_t *count = filter_count(bucket_of(store, hash), hash, version->member.slot);
    if (version->is_in_filter && *count != UINT8_MAX) *count += change;
}

static inline bool table_may_have(const struct key_store *store, const struct version *version,
                                  uint64_t hash) {
    return (!version->is_in_filter || *filter_count(bucket_of(store, hash), hash, version->member.slot)) &&
           version->keys.count;
}

/* Eight at a time, and with no jump. Only a byte that is zero borrows when one is taken from each. */
static inline bool has_tag(const struct bucket *bucket, uint8_t tag) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t words[CELLS / 8], borrows = 0;
    memcpy(words, bucket->tags, sizeof words);
#pragma GCC unroll 4
    for (size_t i = 0; i < CELLS / 8; i++) {
        uint64_t differences = words[i] ^ tag * ones;
        borrows |= (differences - ones) & ~differences;
    }
    return borrows & ones << 7;
}

/* Gives the store its first buckets, or twice as many. */
void buckets_grow(struct key_store *store);
/* Removes the key's compact start and returns it expanded. NULL if it has none whose deadline is ahead. */
struct key_state *starts_take(struct key_store *store, struct version *version, struct text name,
                              uint64_t hash);
/* Forgets them all, and returns how many had not expired. */
size_t starts_clear(struct key_store *store, struct version *version);

#endif
