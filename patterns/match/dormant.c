#include "patterns/match/dormant.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "patterns/match/keyed.h"

/* The rules of one key crowd into one bucket, so most beds have to stay free. */
enum { LOAD_MAX = BEDS / 3, BUCKETS_MIN = 16, BUCKETS_MAX = 1 << 24 };
enum { SWEEP_ADDED_MIN = 256, SWEEP_ADDED_EACH = 8, EXPIRED_AT_ONCE = 32 };

static struct text key_of(const struct sleeper *sleeper) {
    return (struct text){sleeper->key, sleeper->key_size};
}

static bool has_expired(const struct matcher *matcher, const struct instance *instance,
                        const struct sleeper *sleeper) {
    return sleeper->deadline <= matcher->levels[instance->member.level].reached;
}

/* For the sleeper at `index`. Returns the bed, or UINT32_MAX if the bucket is full. */
static inline uint32_t take_bed(struct dormitory *dormitory, const struct instance *instance,
                                uint64_t key_hash, size_t index) {
    struct bucket_of_beds *bucket = dormitory_bucket(dormitory, key_hash);
    uint8_t *tag = memchr(bucket->tags, 0, BEDS);
    if (!tag) return UINT32_MAX;
    *tag = bed_tag(key_hash, instance->member.slot);
    bucket->places[tag - bucket->tags] = instance->sleepers.first_place + (uint32_t)index;
    return (uint32_t)((bucket - dormitory->buckets) * BEDS + (tag - bucket->tags));
}

/* Each bucket is split in two, so none can overflow. */
void dormitory_grow(struct matcher *matcher) {
    struct dormitory *dormitory = &matcher->dormitory;
    dormitory->bucket_count = dormitory->bucket_count ? 2 * dormitory->bucket_count : BUCKETS_MIN;
    size_t bytes = dormitory->bucket_count * sizeof *dormitory->buckets;
    free(dormitory->buckets);
    dormitory->buckets = memset(alloc_scattered(bytes), 0, bytes);
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        const struct instance *instance = matcher->instances[slot];
        for (size_t i = 0; instance && i < instance->sleepers.ring.count; i++) {
            struct sleeper *sleeper = sleepers_at(&instance->sleepers, i);
            if (sleeper->event)
                sleeper->bed = take_bed(dormitory, instance, hash_bytes(sleeper->key, sleeper->key_size), i);
        }
        for (size_t i = 0; instance && instance->is_lodger && i < instance->keys.capacity; i++) {
            const struct table_slot *stored = &instance->keys.slots[i];
            if (stored->item) dormitory_bucket(dormitory, stored->hash)->awake++;
        }
    }
}

bool dormant_add(struct matcher *matcher, struct instance *instance, const struct routed_key *key) {
    struct dormitory *dormitory = &matcher->dormitory;
    struct workspace *work = &matcher->work;
    if (key->size > DORMANT_KEY_BYTES) return false;
    if (dormitory->count >= dormitory->bucket_count * LOAD_MAX && dormitory->bucket_count < BUCKETS_MAX)
        dormitory_grow(matcher);
    uint32_t bed = take_bed(dormitory, instance, key->hash, instance->sleepers.ring.count);
    if (bed == UINT32_MAX) return false;
    struct event *event = lasting_event(work);
    event->references++;
    struct sleeper *sleeper = ring_push(&instance->sleepers.ring, &matcher->shelves, sizeof *sleeper);
    *sleeper = (struct sleeper){event, time_add(event->time, instance->within), bed, key->size, {0}};
    memcpy(sleeper->key, key->text, key->size);
    instance->sleepers.count++;
    dormitory->count++;
    dormitory->added++;
    return true;
}

static inline void leave(struct matcher *matcher, struct instance *instance, struct sleeper *sleeper) {
    matcher->dormitory.buckets[sleeper->bed / BEDS].tags[sleeper->bed % BEDS] = 0;
    matcher->dormitory.count--;
    instance->sleepers.count--;
    event_release(&matcher->work.pool, sleeper->event);
    sleeper->event = NULL;
}

/* A bed with the right tag may be another rule's, and then its place means nothing here. */
struct sleeper *dormant_find(struct matcher *matcher, struct instance *instance, struct text key,
                             uint64_t hash) {
    const struct sleepers *sleepers = &instance->sleepers;
    const struct bucket_of_beds *bucket = dormitory_bucket(&matcher->dormitory, hash);
    const uint8_t wanted = bed_tag(hash, instance->member.slot), *end = bucket->tags + BEDS;
    if (!has_tag(bucket, wanted)) return NULL;
    for (const uint8_t *tag = bucket->tags; (tag = memchr(tag, wanted, (size_t)(end - tag))); tag++) {
        uint32_t index = bucket->places[tag - bucket->tags] - sleepers->first_place;
        struct sleeper *sleeper = index < sleepers->ring.count ? sleepers_at(sleepers, index) : NULL;
        if (!sleeper || !sleeper->event || !text_equal(key_of(sleeper), key)) continue;
        if (!has_expired(matcher, instance, sleeper)) return sleeper;
        leave(matcher, instance, sleeper);
        break;
    }
    return NULL;
}

struct keyed *dormant_copy(struct matcher *matcher, struct instance *instance,
                           const struct sleeper *sleeper) {
    struct text key = key_of(sleeper);
    struct keyed *keyed = keyed_new(&matcher->work.pool, instance, key, hash_bytes(key.data, key.size));
    open_key(&matcher->work, keyed, sleeper->event);
    return keyed;
}

struct keyed *dormant_wake(struct matcher *matcher, struct instance *instance, struct sleeper *sleeper) {
    struct keyed *keyed = dormant_copy(matcher, instance, sleeper);
    leave(matcher, instance, sleeper);
    return keyed;
}

void dormant_wake_all(struct matcher *matcher, struct instance *instance) {
    dormant_expire(matcher, instance);
    for (size_t i = 0; i < instance->sleepers.ring.count; i++) {
        struct sleeper *sleeper = sleepers_at(&instance->sleepers, i);
        if (sleeper->event) store_key(matcher, dormant_wake(matcher, instance, sleeper));
    }
    dormant_clear(matcher, instance);
}

/* Otherwise one old sleeper would keep the gaps of all that were woken after it. */
static void close_gaps(struct dormitory *dormitory, struct sleepers *sleepers) {
    uint32_t kept = 0;
    for (size_t i = 0; i < sleepers->ring.count; i++) {
        struct sleeper sleeper = *sleepers_at(sleepers, i);
        if (!sleeper.event) continue;
        dormitory->buckets[sleeper.bed / BEDS].places[sleeper.bed % BEDS] = sleepers->first_place + kept;
        *sleepers_at(sleepers, kept++) = sleeper;
    }
    sleepers->ring.count = kept;
}

/* Returns how many at the front have expired, and starts the cache misses that forgetting them will have. */
static size_t count_expired(const struct matcher *matcher, const struct instance *instance) {
    size_t count = 0;
    for (; count < instance->sleepers.ring.count && count < EXPIRED_AT_ONCE; count++) {
        const struct sleeper *sleeper = sleepers_at(&instance->sleepers, count);
        if (!has_expired(matcher, instance, sleeper)) break;
        if (!sleeper->event) continue;
        __builtin_prefetch(&sleeper->event->size, 1);
        __builtin_prefetch(&matcher->dormitory.buckets[sleeper->bed / BEDS], 1);
    }
    return count;
}

void dormant_expire(struct matcher *matcher, struct instance *instance) {
    struct sleepers *sleepers = &instance->sleepers;
    for (size_t count; (count = count_expired(matcher, instance));) {
        for (; count; count--, sleepers->first_place++) {
            if (sleepers_at(sleepers, 0)->event) leave(matcher, instance, sleepers_at(sleepers, 0));
            ring_pop_first(&sleepers->ring, &matcher->shelves, sizeof(struct sleeper));
        }
    }
    if (sleepers->ring.count > 2 * (size_t)sleepers->count) close_gaps(&matcher->dormitory, sleepers);
}

void dormant_sweep(struct matcher *matcher) {
    if (matcher->dormitory.added < SWEEP_ADDED_MIN + SWEEP_ADDED_EACH * matcher->slot_count) return;
    matcher->dormitory.added = 0;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        if (matcher->instances[slot]) dormant_expire(matcher, matcher->instances[slot]);
    }
}

size_t dormant_clear(struct matcher *matcher, struct instance *instance) {
    size_t pending = 0;
    for (size_t i = 0; i < instance->sleepers.ring.count; i++) {
        struct sleeper *sleeper = sleepers_at(&instance->sleepers, i);
        if (!sleeper->event) continue;
        pending += !has_expired(matcher, instance, sleeper);
        leave(matcher, instance, sleeper);
    }
    ring_fini(&instance->sleepers.ring, &matcher->shelves, sizeof(struct sleeper));
    return pending;
}
