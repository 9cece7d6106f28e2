/* The inside of the store, for the files whose names begin with "keys".
 *
 * Each version has a hash table of its keys. Beside these is one table of buckets for all versions, addressed
 * by the key alone. A bucket finds the key's compact starts, and tells whether any version's table may have
 * the key. So an event that neither starts nor continues a match costs one cache miss, however many rules it
 * was routed to. */
#ifndef WEIR_PATTERNS_ENGINE_KEYS_LAYOUT_H
#define WEIR_PATTERNS_ENGINE_KEYS_LAYOUT_H

#include "patterns/engine/keys_spill.h"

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
    const GPtrArray *versions, *levels;
    GArray *start_gates; /* By slot: those that matter to a key of which its bucket knows nothing. */
    struct pool pool;    /* For tables and queues. */
    struct bucket *buckets;
    size_t bucket_count; /* A power of two. */
    GPtrArray *queues;
    size_t start_count, starts_since_sweep, bytes_max;
    struct fast_paths *fast_paths;
    bool compacts, prefetches;
    uint64_t compacted, prefetched;

    struct entries *entries;
    const struct stored_events *events;
    bool has_cold;    /* It may stay true for a while after the last key has been loaded. */
    size_t hot_count; /* In the versions' tables. */
    bool lists_dirty;
    GPtrArray *dirty; /* Empty unless it lists them. */
    size_t dirty_count, free_dirty_place, next_dirty;
    struct buffer encoded;
    uint64_t loaded;
};

/* A key's `used_at` is a coarse count of events, which wraps around. */
enum { EVENTS_PER_STAMP = 256, USE_STAMPS = 1 << 22 };

static inline uint32_t use_stamp(const struct workspace *work) {
    return work->event_number / EVENTS_PER_STAMP % USE_STAMPS;
}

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

/* ---- keys.c */

struct key_state *key_in_table(const struct key_store *store, const struct version *version, struct text name,
                               uint64_t hash);
/* Frees its memory. Leaves its version's table and counts, and the storage, to the caller. */
void key_release(struct key_store *store, struct key_state *key);

/* ---- keys_encoding.c. The bytes last until the next call. */

struct text key_state_encode(struct key_store *store, const struct key_state *key);
struct text start_encode(struct key_store *store, const struct version *version, const struct event *event);

/* ---- keys_spill.c */

void key_note_stored(struct key_state *key, const struct entry *entry);
void key_list_dirty(struct key_store *store, struct key_state *key);
/* For a key that is being deleted. */
void key_forget_stored(struct key_store *store, struct key_state *key);
/* For a key that is not in its version's table. NULL unless it is cold. */
struct key_state *key_from_storage(struct key_store *store, struct version *version, struct text name,
                                   uint64_t hash);
/* Those that have not expired. */
uint64_t cold_starts_count(struct key_store *store, struct version *version);

/* ---- keys_compact.c */

/* Gives the store its first buckets, or twice as many. */
void buckets_grow(struct key_store *store);
void buckets_shrink(struct key_store *store);
/* Whether the key has one in memory, expired or not. */
bool starts_have(const struct key_store *store, const struct version *version, struct text name,
                 uint64_t hash);
size_t starts_count_unwritten(const struct key_store *store);
/* Returns how many places of the queues it has dealt with. */
size_t starts_write(struct key_store *store, size_t most);
/* The oldest of each queue. */
void starts_evict_share(struct key_store *store, double share);
/* Removes the key's compact start and returns it expanded. NULL if it has none whose deadline is ahead. */
struct key_state *starts_take(struct key_store *store, struct version *version, struct text name,
                              uint64_t hash);
/* Forgets them all, and returns how many had not expired. */
size_t starts_clear(struct key_store *store, struct version *version);

#endif
