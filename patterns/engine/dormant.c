#include "patterns/engine/dormant.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "patterns/engine/keyed.h"

/* The rules of one key crowd into one bucket, so most beds have to stay free. */
enum { LOAD_MAX = BEDS / 3, BUCKETS_MIN = 16, BUCKETS_MAX = 1 << 24 };
enum { SWEEP_ADDED_MIN = 256, SWEEP_ADDED_EACH = 8, SLEEPERS_AHEAD = 64 };

static struct text key_of(const struct sleeper *sleeper) {
    return (struct text){sleeper->key, sleeper->key_size};
}

static struct sleeper *row_at(const struct row *row, size_t index) {
    return ring_at(&row->ring, index, sizeof(struct sleeper));
}

static bool has_expired(const struct matcher *matcher, const struct row *row, const struct sleeper *sleeper) {
    return time_add(sleeper->event->time, row->within) <= matcher->levels[row->level].reached;
}

bool dormant_walk(struct sleeper_walk *walk) {
    struct sleepers *left = &walk->left;
    if (!left->count) return false;
    do {
        walk->sleeper = row_at(left->row, left->last_place - left->row->first_place);
        left->last_place = walk->sleeper->earlier;
    } while (!walk->sleeper->event);
    left->count--;
    return true;
}

static struct row *join_row(struct dormitory *dormitory, const struct instance *instance) {
    struct row *row = dormitory->rows;
    while (row && (row->within != instance->within || row->level != instance->member.level)) row = row->next;
    if (!row) {
        row = alloc_bytes(sizeof *row);
        *row = (struct row){
            .within = instance->within, .level = instance->member.level, .next = dormitory->rows};
        dormitory->rows = row;
        dormitory->row_count++;
    }
    row->users++;
    return row;
}

static void quit_row(struct matcher *matcher, struct row *row) {
    if (!row || --row->users) return;
    struct row **link = &matcher->dormitory.rows;
    while (*link != row) link = &(*link)->next;
    *link = row->next;
    matcher->dormitory.row_count--;
    ring_fini(&row->ring, &matcher->shelves, sizeof(struct sleeper));
    free(row);
}

/* Returns the bed, or UINT32_MAX if the bucket is full. */
static inline uint32_t take_bed(struct dormitory *dormitory, uint64_t key_hash, uint32_t slot,
                                uint32_t place) {
    struct bucket_of_beds *bucket = dormitory_bucket(dormitory, key_hash);
    uint8_t *tag = memchr(bucket->tags, 0, BEDS);
    if (!tag) return UINT32_MAX;
    *tag = bed_tag(key_hash, slot);
    bucket->places[tag - bucket->tags] = place;
    return (uint32_t)((bucket - dormitory->buckets) * BEDS + (tag - bucket->tags));
}

/* Each bucket is split in two, so none can overflow. */
void dormitory_grow(struct matcher *matcher) {
    struct dormitory *dormitory = &matcher->dormitory;
    dormitory->bucket_count = dormitory->bucket_count ? 2 * dormitory->bucket_count : BUCKETS_MIN;
    size_t bytes = dormitory->bucket_count * sizeof *dormitory->buckets;
    free(dormitory->buckets);
    dormitory->buckets = memset(alloc_scattered(bytes), 0, bytes);
    for (const struct row *row = dormitory->rows; row; row = row->next) {
        for (uint32_t i = 0; i < row->ring.count; i++) {
            struct sleeper *sleeper = row_at(row, i);
            if (sleeper->event)
                sleeper->bed = take_bed(dormitory, hash_bytes(sleeper->key, sleeper->key_size), sleeper->slot,
                                        row->first_place + i);
        }
    }
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        const struct instance *instance = matcher->instances[slot];
        for (size_t i = 0; instance && instance->is_lodger && i < instance->keys.capacity; i++) {
            const struct table_slot *stored = &instance->keys.slots[i];
            if (stored->item) count_awake(matcher, instance, stored->hash, 1);
        }
    }
}

bool dormant_add(struct matcher *matcher, struct instance *instance, const struct routed_key *key) {
    struct dormitory *dormitory = &matcher->dormitory;
    struct workspace *work = &matcher->work;
    if (key->size > DORMANT_KEY_BYTES) return false;
    if (dormitory->count >= dormitory->bucket_count * LOAD_MAX && dormitory->bucket_count < BUCKETS_MAX)
        dormitory_grow(matcher);
    struct sleepers *sleepers = &instance->sleepers;
    if (!sleepers->row) sleepers->row = join_row(dormitory, instance);
    struct row *row = sleepers->row;
    uint32_t slot = instance->member.slot, place = row->first_place + (uint32_t)row->ring.count;
    uint32_t bed = take_bed(dormitory, key->hash, slot, place);
    if (bed == UINT32_MAX) return false;
    struct event *event = lasting_event(work);
    event->references++;
    struct sleeper *sleeper = ring_push(&row->ring, &matcher->shelves, sizeof *sleeper);
    *sleeper = (struct sleeper){event, slot, sleepers->last_place, bed, key->size, {0}};
    memcpy(sleeper->key, key->text, key->size);
    sleepers->last_place = place;
    sleepers->count++;
    row->count++;
    dormitory->count++;
    dormitory->added++;
    return true;
}

static inline void leave(struct matcher *matcher, struct instance *instance, struct sleeper *sleeper) {
    matcher->dormitory.buckets[sleeper->bed / BEDS].tags[sleeper->bed % BEDS] = 0;
    matcher->dormitory.count--;
    instance->sleepers.count--;
    instance->sleepers.row->count--;
    event_release(&matcher->work.pool, sleeper->event);
    sleeper->event = NULL;
}

/* A bed with the right tag may be another rule's, and then its place means nothing here. */
struct sleeper *dormant_find(struct matcher *matcher, struct instance *instance, struct text key,
                             uint64_t hash) {
    const struct row *row = instance->sleepers.row;
    const struct bucket_of_beds *bucket = dormitory_bucket(&matcher->dormitory, hash);
    const uint8_t wanted = bed_tag(hash, instance->member.slot), *end = bucket->tags + BEDS;
    if (!has_tag(bucket, wanted) || !row) return NULL;
    for (const uint8_t *tag = bucket->tags; (tag = memchr(tag, wanted, (size_t)(end - tag))); tag++) {
        uint32_t index = bucket->places[tag - bucket->tags] - row->first_place;
        struct sleeper *sleeper = index < row->ring.count ? row_at(row, index) : NULL;
        if (!sleeper || !sleeper->event || sleeper->slot != instance->member.slot ||
            !text_equal(key_of(sleeper), key))
            continue;
        if (!has_expired(matcher, row, sleeper)) return sleeper;
        leave(matcher, instance, sleeper);
        break;
    }
    return NULL;
}

struct keyed *dormant_copy(struct matcher *matcher, struct instance *instance,
                           const struct sleeper *sleeper) {
    struct text key = key_of(sleeper);
    struct keyed *keyed = keyed_new(&matcher->work, instance, key, hash_bytes(key.data, key.size));
    open_key(&matcher->work, keyed, sleeper->event);
    return keyed;
}

struct keyed *dormant_wake(struct matcher *matcher, struct instance *instance, struct sleeper *sleeper) {
    struct keyed *keyed = dormant_copy(matcher, instance, sleeper);
    leave(matcher, instance, sleeper);
    return keyed;
}

void dormant_wake_all(struct matcher *matcher, struct instance *instance) {
    for (struct sleeper_walk walk = {.left = instance->sleepers}; dormant_walk(&walk);) {
        if (!has_expired(matcher, walk.left.row, walk.sleeper))
            store_key(matcher, dormant_wake(matcher, instance, walk.sleeper));
    }
    dormant_clear(matcher, instance);
}

/* Otherwise one old sleeper would keep the gaps of all that were woken after it. */
static void close_gaps(struct matcher *matcher, struct row *row) {
    uint32_t kept = 0;
    for (size_t i = 0; i < row->ring.count; i++) {
        struct sleeper sleeper = *row_at(row, i);
        if (!sleeper.event) continue;
        struct sleepers *sleepers = &matcher->instances[sleeper.slot]->sleepers;
        sleeper.earlier = sleepers->last_place;
        sleepers->last_place = row->first_place + kept;
        matcher->dormitory.buckets[sleeper.bed / BEDS].places[sleeper.bed % BEDS] = sleepers->last_place;
        *row_at(row, kept++) = sleeper;
    }
    row->ring.count = kept;
}

/* Starts the cache misses that forgetting the sleeper will have. */
static void prefetch_leaving(const struct matcher *matcher, const struct sleeper *sleeper) {
    if (!sleeper->event) return;
    prefetch_lines(sleeper->event, LINE_BYTES + 1);
    prefetch(&matcher->dormitory.buckets[sleeper->bed / BEDS]);
    prefetch(&matcher->instances[sleeper->slot]->sleepers);
}

static void expire_row(struct matcher *matcher, struct row *row) {
    for (; row->ring.count; row->first_place++) {
        struct sleeper *first = row_at(row, 0);
        if (first->event && !has_expired(matcher, row, first)) break;
        if (row->ring.count > SLEEPERS_AHEAD) prefetch_leaving(matcher, row_at(row, SLEEPERS_AHEAD));
        if (first->event) leave(matcher, matcher->instances[first->slot], first);
        ring_pop_first(&row->ring, &matcher->shelves, sizeof *first);
    }
    if (row->ring.count > 2 * (size_t)row->count) close_gaps(matcher, row);
}

void dormant_expire(struct matcher *matcher, struct instance *instance) {
    if (instance->sleepers.row) expire_row(matcher, instance->sleepers.row);
}

void dormant_sweep(struct matcher *matcher) {
    if (matcher->dormitory.added < SWEEP_ADDED_MIN + SWEEP_ADDED_EACH * matcher->dormitory.row_count) return;
    matcher->dormitory.added = 0;
    for (struct row *row = matcher->dormitory.rows; row; row = row->next) expire_row(matcher, row);
}

size_t dormant_clear(struct matcher *matcher, struct instance *instance) {
    size_t pending = 0;
    for (struct sleeper_walk walk = {.left = instance->sleepers}; dormant_walk(&walk);) {
        pending += !has_expired(matcher, walk.left.row, walk.sleeper);
        leave(matcher, instance, walk.sleeper);
    }
    quit_row(matcher, instance->sleepers.row);
    instance->sleepers.row = NULL;
    return pending;
}
