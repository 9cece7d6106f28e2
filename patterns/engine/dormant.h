/* Most matches take one event and expire unseen. Such a start needs no key, trail or timer of its own: it
 * lies dormant until a second event for its rule and key wakes it, and only then becomes a partial match.
 *
 *     dormitory:  | bucket | bucket | ...       by key alone, so all rules find theirs in one cache miss
 *                    │  └───────────────┐
 *     within 1m:  | sleeper | sleeper | sleeper | ...      in order of time, and so of deadlines
 *     within 5m:  | sleeper | ...
 *
 * Rules with one `within` and level share a row, so that sleepers come and go in few places of memory. Each
 * sleeper leads to the one that its rule had before.
 *
 * A rule's key has one sleeper or an entry in the rule's table, and never both. A start whose key is long, or
 * whose bucket is full, is not dormant. Sleepers are forgotten in sweeps, some time after their deadlines.
 *
 * The bucket also tells whether any such table may have the key. So an event that neither starts nor
 * continues a match is turned away by that one look-up, however many rules it was routed to. */
#ifndef WEIR_PATTERNS_ENGINE_DORMANT_H
#define WEIR_PATTERNS_ENGINE_DORMANT_H

#include "base/containers/ring.h"
#include "patterns/route/router.h"

struct instance;
struct keyed;
struct matcher;

enum { DORMANT_KEY_BYTES = 40 }; /* Room for a UUID. */

struct sleeper {
    struct event *event; /* It holds a reference. NULL in a gap, where one has left. */
    uint32_t slot;       /* Its rule's. */
    uint32_t earlier;    /* The place of that rule's previous one. It means nothing in the oldest. */
    uint32_t bed;        /* Its bucket * BEDS + its index there. */
    uint32_t key_size;
    char key[DORMANT_KEY_BYTES];
};

/* Places count on, and wrap around at 2^32. */
struct row {
    struct ring ring;
    uint32_t first_place, count;
    event_time within;
    uint32_t level, users;
    struct row *next;
};

/* Those of one rule. */
struct sleepers {
    struct row *row; /* NULL before the first. */
    uint32_t last_place, count;
};

enum { BEDS = 24 };

struct bucket_of_beds {
    uint8_t tags[BEDS]; /* From the key and the rule. Zero in a free bed. */
    /* By key and rule: how many keys are in the tables of rules that have sleepers. A count that reaches
     * UINT8_MAX stays there. */
    uint8_t awake[8];
    uint32_t places[BEDS];
};

struct dormitory {
    struct bucket_of_beds *buckets;
    size_t bucket_count; /* A power of two. */
    struct row *rows;
    size_t row_count;
    size_t count;
    size_t added; /* Since the last sweep. */
};

static inline struct bucket_of_beds *dormitory_bucket(const struct dormitory *dormitory, uint64_t key_hash) {
    return &dormitory->buckets[(uint32_t)key_hash & (dormitory->bucket_count - 1)];
}

static inline uint8_t bed_tag(uint64_t key_hash, uint32_t slot) {
    uint8_t tag = (uint8_t)((key_hash >> 24) + slot);
    return tag + !tag;
}

static inline size_t awake_index(uint64_t key_hash, uint32_t slot) {
    return ((key_hash >> 24) + slot) % 8;
}

static inline uint8_t *awake_count(const struct dormitory *dormitory, uint64_t key_hash, uint32_t slot) {
    return &dormitory_bucket(dormitory, key_hash)->awake[awake_index(key_hash, slot)];
}

/* Eight at a time, and with no jump. Only a byte that is zero borrows when one is taken from each. */
static inline bool has_tag(const struct bucket_of_beds *bucket, uint8_t tag) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t words[BEDS / 8], borrows = 0;
    memcpy(words, bucket->tags, sizeof words);
#pragma GCC unroll 4
    for (size_t i = 0; i < BEDS / 8; i++) {
        uint64_t differences = words[i] ^ tag * ones;
        borrows |= (differences - ones) & ~differences;
    }
    return borrows & ones << 7;
}

/* Walks a rule's sleepers, newest first. The one at hand may leave. */
struct sleeper_walk {
    struct sleepers left;
    struct sleeper *sleeper;
};

/* False at the end. */
bool dormant_walk(struct sleeper_walk *walk);

/* Gives it its first buckets, or twice as many. */
void dormitory_grow(struct matcher *matcher);

/* Starts a match with the workspace's event. False if there is no room for a dormant one. */
bool dormant_add(struct matcher *matcher, struct instance *instance, const struct routed_key *key);
/* NULL if the key has none whose deadline is still ahead. It lasts until the instance's sleepers change. */
struct sleeper *dormant_find(struct matcher *matcher, struct instance *instance, struct text key,
                             uint64_t hash);
/* Both return a key that has the sleeper's partial match, and is in no table. Only the second removes the
 * sleeper.
 */
struct keyed *dormant_copy(struct matcher *matcher, struct instance *instance, const struct sleeper *sleeper);
struct keyed *dormant_wake(struct matcher *matcher, struct instance *instance, struct sleeper *sleeper);
/* Moves them to the instance's table. */
void dormant_wake_all(struct matcher *matcher, struct instance *instance);

/* Forgets those whose deadline has passed, after which the instance's count is exact. */
void dormant_expire(struct matcher *matcher, struct instance *instance);
/* The same for all rows, if enough have been added to pay for it. */
void dormant_sweep(struct matcher *matcher);
/* Forgets them all, and returns how many had not expired. */
size_t dormant_clear(struct matcher *matcher, struct instance *instance);

#endif
