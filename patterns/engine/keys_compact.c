/* The fast path "compact_starts". Most runs take one event and expire unseen. Such a run needs no key, trail
 * or timer of its own: it is 64 bytes in a queue, until a second event for its rule and key has it expanded.
 *
 *     buckets:    | bucket | bucket | ...       by key alone, so all rules find theirs in one cache miss
 *                    │  └─────────┐
 *     within 1m:  | start | start | start | ...      in order of time, and so of deadlines
 *     within 5m:  | start | ...
 *
 * Rules with one `within` and level share a queue, so that starts come and go in few places of memory. Each
 * start leads to the one that its rule had before. Starts are forgotten in sweeps, some time after their
 * deadlines. A key has a compact start or an entry in its rule's table, and never both. */
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/containers/ring.h"
#include "patterns/engine/keys_layout.h"

/* All the rules of one key use one bucket, so most cells have to stay free. */
enum { LOAD_MAX = CELLS / 3, BUCKETS_MIN = 16, BUCKETS_MAX = 1 << 24 };
enum { SWEEP_ADDED_MIN = 256, SWEEP_ADDED_EACH = 8, SWEEP_AHEAD = 64, WRITE_AHEAD = 12 };

struct start {
    struct event *event; /* It holds a reference. NULL in a gap, where one has been removed. */
    uint32_t slot;       /* Its rule's. */
    uint32_t earlier;    /* The place of that rule's previous one. It means nothing in the oldest. */
    uint32_t cell;       /* Its bucket * CELLS + its index there. */
    uint32_t name_size : 31, has_entry : 1;
    char name[START_NAME_BYTES];
};

/* Places count on, and wrap around at 2^32. */
struct start_queue {
    struct ring ring;
    uint32_t first_place, count, users;
    uint32_t written; /* So many of its first places are gaps, or have an entry in the storage. */
    event_time within;
    const struct level *level;
};

static struct text name_of(const struct start *start) {
    return (struct text){start->name, start->name_size};
}

static struct start *start_at(const struct start_queue *queue, size_t index) {
    return ring_at(&queue->ring, index, sizeof(struct start));
}

static struct version *version_of(const struct key_store *store, const struct start *start) {
    return store->versions->pdata[start->slot];
}

static bool has_expired(const struct start_queue *queue, const struct start *start) {
    return time_add(start->event->time, queue->within) <= queue->level->reached;
}

/* Walks a copy of a rule's list, newest first, until it returns NULL. The start at hand may be removed. */
static struct start *next_start(struct start_list *left) {
    if (!left->count) return NULL;
    struct start *start;
    do {
        start = start_at(left->queue, left->last_place - left->queue->first_place);
        left->last_place = start->earlier;
    } while (!start->event);
    left->count--;
    return start;
}

static struct start_queue *join_queue(struct key_store *store, const struct version *version) {
    for (guint i = 0; i < store->queues->len; i++) {
        struct start_queue *queue = store->queues->pdata[i];
        if (queue->within != version->plan.within || queue->level != version->level) continue;
        queue->users++;
        return queue;
    }
    struct start_queue *queue = alloc_bytes(sizeof *queue);
    *queue = (struct start_queue){.users = 1, .within = version->plan.within, .level = version->level};
    g_ptr_array_add(store->queues, queue);
    return queue;
}

/* A bit for each cell that has the tag. It works on eight at a time, and the multiplication gathers their
 * bits. */
static inline uint32_t cells_tagged(const struct bucket *bucket, uint8_t tag) {
    const uint64_t ones = UINT64_MAX / 255, low = ones * 0x7F;
    uint64_t words[CELLS / 8];
    uint32_t cells = 0;
    memcpy(words, bucket->tags, sizeof words);
#pragma GCC unroll 4
    for (size_t i = 0; i < CELLS / 8; i++) {
        uint64_t differences = le64toh(words[i]) ^ tag * ones,
                 zeros = ~(((differences & low) + low) | differences | low);
        cells |= (uint32_t)((zeros >> 7) * UINT64_C(0x0102040810204080) >> 56) << 8 * i;
    }
    return cells;
}

/* Returns the cell, or UINT32_MAX if the bucket is full. */
static inline uint32_t take_cell(struct key_store *store, uint64_t hash, uint32_t slot, uint32_t place) {
    struct bucket *bucket = bucket_of(store, hash);
    uint32_t free_cells = cells_tagged(bucket, 0);
    if (!free_cells) return UINT32_MAX;
    unsigned cell = (unsigned)__builtin_ctz(free_cells);
    bucket->tags[cell] = tag_of(hash, slot);
    bucket->places[cell] = place;
    return (uint32_t)((bucket - store->buckets) * CELLS + cell);
}

static void resize_buckets(struct key_store *store, size_t count) {
    store->bucket_count = count;
    size_t bytes = store->bucket_count * sizeof *store->buckets;
    free(store->buckets);
    store->buckets = memset(alloc_scattered(bytes), 0, bytes);
    for (guint number = 0; number < store->queues->len; number++) {
        const struct start_queue *queue = store->queues->pdata[number];
        for (uint32_t i = 0; i < queue->ring.count; i++) {
            struct start *start = start_at(queue, i);
            if (start->event)
                start->cell = take_cell(store, hash_bytes(start->name, start->name_size), start->slot,
                                        queue->first_place + i);
        }
    }
    for (guint slot = 0; slot < store->versions->len; slot++) {
        const struct version *version = store->versions->pdata[slot];
        for (size_t i = 0; version && version->is_in_filter && i < version->keys.capacity; i++) {
            if (version->keys.slots[i].item) filter_change(store, version, version->keys.slots[i].hash, 1);
        }
    }
}

/* Each bucket is split in two, so none can overflow. */
void buckets_grow(struct key_store *store) {
    resize_buckets(store, store->bucket_count ? 2 * store->bucket_count : BUCKETS_MIN);
}

static bool fit_in_buckets(const struct key_store *store, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int used = 0;
        for (size_t j = i; j < store->bucket_count; j += count)
            used += CELLS - __builtin_popcount(cells_tagged(&store->buckets[j], 0));
        if (used > CELLS) return false;
    }
    return true;
}

void buckets_shrink(struct key_store *store) {
    size_t count = BUCKETS_MIN;
    while (count * LOAD_MAX < 4 * (store->start_count + store->hot_count)) count *= 2;
    while (count < store->bucket_count && !fit_in_buckets(store, count)) count *= 2;
    if (count < store->bucket_count) resize_buckets(store, count);
}

bool keys_put_start(struct key_store *store, struct version *version, const struct routed_key *key) {
    if (!version->has_compact_starts || key->size > START_NAME_BYTES) return false;
    if (store->start_count >= store->bucket_count * LOAD_MAX && store->bucket_count < BUCKETS_MAX)
        buckets_grow(store);
    struct start_list *list = &version->starts;
    if (!list->queue) list->queue = join_queue(store, version);
    struct start_queue *queue = list->queue;
    uint32_t slot = version->member.slot, place = queue->first_place + (uint32_t)queue->ring.count;
    uint32_t cell = take_cell(store, key->hash, slot, place);
    if (cell == UINT32_MAX) return false;
    struct event *event = workspace_event(store->work);
    event->references++;
    struct start *start = ring_push(&queue->ring, &store->pool, sizeof *start);
    *start = (struct start){event, slot, list->last_place, cell, key->size, false, {0}};
    memcpy(start->name, key->text, key->size);
    list->last_place = place;
    list->count++;
    queue->count++;
    store->start_count++;
    store->starts_since_sweep++;
    store->compacted++;
    return true;
}

static struct entry entry_of(const struct start_queue *queue, const struct start *start) {
    return (struct entry){hash_bytes(start->name, start->name_size),
                          name_of(start),
                          {time_add(start->event->time, queue->within), LIST_SILENT},
                          {0}};
}

static void remove_entry(struct key_store *store, struct version *version, const struct start *start) {
    struct entry entry = entry_of(version->starts.queue, start);
    entries_remove(store->entries, &version->spaces[SPACE_KEYS], &entry);
}

static inline void remove_start(struct key_store *store, struct version *version, struct start *start) {
    struct start_list *list = &version->starts;
    if (start->has_entry && !has_expired(list->queue, start)) remove_entry(store, version, start);
    store->buckets[start->cell / CELLS].tags[start->cell % CELLS] = 0;
    store->start_count--;
    list->count--;
    list->queue->count--;
    event_release(&store->work->pool, start->event);
    start->event = NULL;
}

/* Removes the start, and returns the key that it stands for, or NULL if it has expired. */
static struct key_state *expand(struct key_store *store, struct version *version, struct start *start,
                                uint64_t hash) {
    struct key_state *key =
        has_expired(version->starts.queue, start) ? NULL : keys_make(store, version, name_of(start), hash);
    if (key) runs_start(store->runner, key_runs(key), start->event);
    if (key && start->has_entry) {
        struct entry entry = entry_of(version->starts.queue, start);
        key_note_stored(key, &entry);
        start->has_entry = false;
    }
    remove_start(store, version, start);
    return key;
}

/* A cell with the right tag may be another rule's, and then its place means nothing here. */
static inline struct start *find_start(const struct key_store *store, const struct version *version,
                                       struct text name, uint64_t hash) {
    const struct start_queue *queue = version->starts.queue;
    const struct bucket *bucket = bucket_of(store, hash);
    for (uint32_t cells = cells_tagged(bucket, tag_of(hash, version->member.slot)); cells;
         cells &= cells - 1) {
        uint32_t index = bucket->places[__builtin_ctz(cells)] - queue->first_place;
        struct start *start = index < queue->ring.count ? start_at(queue, index) : NULL;
        if (start && start->event && start->slot == version->member.slot && text_equal(name_of(start), name))
            return start;
    }
    return NULL;
}

struct key_state *starts_take(struct key_store *store, struct version *version, struct text name,
                              uint64_t hash) {
    struct start *start = find_start(store, version, name, hash);
    return start ? expand(store, version, start, hash) : NULL;
}

bool starts_have(const struct key_store *store, const struct version *version, struct text name,
                 uint64_t hash) {
    return version->starts.count && find_start(store, version, name, hash);
}

size_t starts_clear(struct key_store *store, struct version *version) {
    struct start_list left = version->starts;
    size_t pending = 0;
    for (struct start *start; (start = next_start(&left)); remove_start(store, version, start))
        pending += !has_expired(left.queue, start);
    version->starts.queue = NULL;
    if (!left.queue || --left.queue->users) return pending;
    g_ptr_array_remove_fast(store->queues, left.queue);
    ring_fini(&left.queue->ring, &store->pool, sizeof(struct start));
    free(left.queue);
    return pending;
}

void keys_expand_starts(struct key_store *store, struct version *version) {
    struct start_list left = version->starts;
    for (struct start *start; (start = next_start(&left));) {
        struct key_state *key = expand(store, version, start, hash_bytes(start->name, start->name_size));
        if (key) keys_put(store, key);
    }
    starts_clear(store, version);
}

/* Otherwise one old start would keep the gaps of all that were expanded after it. */
static void close_gaps(struct key_store *store, struct start_queue *queue) {
    uint32_t kept = queue->written = 0;
    for (size_t i = 0; i < queue->ring.count; i++) {
        struct start start = *start_at(queue, i);
        if (!start.event) continue;
        struct start_list *list = &version_of(store, &start)->starts;
        start.earlier = list->last_place;
        list->last_place = queue->first_place + kept;
        store->buckets[start.cell / CELLS].places[start.cell % CELLS] = list->last_place;
        *start_at(queue, kept++) = start;
        queue->written += start.has_entry;
    }
    queue->ring.count = kept;
}

static void prefetch_removal(const struct key_store *store, const struct start *start) {
    if (!start->event) return;
    prefetch_lines(start->event, LINE_BYTES + 1);
    prefetch(&store->buckets[start->cell / CELLS]);
    prefetch(version_of(store, start));
}

static inline void pop_first(struct key_store *store, struct start_queue *queue) {
    struct start *first = start_at(queue, 0);
    if (queue->ring.count > SWEEP_AHEAD) prefetch_removal(store, start_at(queue, SWEEP_AHEAD));
    if (first->event) remove_start(store, version_of(store, first), first);
    ring_pop_first(&queue->ring, &store->pool, sizeof *first);
    queue->first_place++;
    queue->written -= queue->written > 0;
}

static void sweep_queue(struct key_store *store, struct start_queue *queue) {
    while (queue->ring.count && (!start_at(queue, 0)->event || has_expired(queue, start_at(queue, 0))))
        pop_first(store, queue);
    if (queue->ring.count > 2 * (size_t)queue->count) close_gaps(store, queue);
}

size_t keys_count_starts(struct key_store *store, struct version *version) {
    if (version->starts.queue) sweep_queue(store, version->starts.queue);
    return version->starts.count +
           space_estimate_silent(&version->spaces[SPACE_KEYS], version->level->reached);
}

void keys_sweep_now(struct key_store *store) {
    store->starts_since_sweep = 0;
    for (guint i = 0; i < store->queues->len; i++) sweep_queue(store, store->queues->pdata[i]);
}

void keys_sweep(struct key_store *store) {
    if (store->starts_since_sweep >= SWEEP_ADDED_MIN + SWEEP_ADDED_EACH * store->queues->len)
        keys_sweep_now(store);
}

/* ---- The storage. */

static void write_next(struct key_store *store, struct start_queue *queue) {
    if (queue->written + WRITE_AHEAD < queue->ring.count)
        prefetch_lines(start_at(queue, queue->written + WRITE_AHEAD)->event, EVENT_BYTES_PREFETCHED);
    struct start *start = start_at(queue, queue->written++);
    if (!start->event) return;
    struct version *version = version_of(store, start);
    struct entry entry = entry_of(queue, start);
    entry.value = start_encode(store, version, start->event);
    entries_put(store->entries, &version->spaces[SPACE_KEYS], &entry, NULL);
    start->has_entry = true;
}

size_t starts_count_unwritten(const struct key_store *store) {
    size_t count = 0;
    for (guint i = 0; i < store->queues->len; i++) {
        const struct start_queue *queue = store->queues->pdata[i];
        count += queue->ring.count - queue->written;
    }
    return count;
}

size_t starts_write(struct key_store *store, size_t most) {
    size_t count = 0;
    for (guint i = 0; i < store->queues->len; i++) {
        struct start_queue *queue = store->queues->pdata[i];
        for (; count < most && queue->written < queue->ring.count; count++) write_next(store, queue);
    }
    return count;
}

static void evict_first(struct key_store *store, struct start_queue *queue) {
    struct start *first = start_at(queue, 0),
                 *soon = start_at(queue, MIN(WRITE_AHEAD, queue->ring.count - 1));
    if (soon->event)
        entries_prefetch(store->entries, &version_of(store, soon)->spaces[SPACE_KEYS],
                         hash_bytes(soon->name, soon->name_size));
    if (first->event) {
        if (!queue->written) write_next(store, queue);
        struct entry entry = entry_of(queue, first);
        entries_mark_cold(store->entries, &version_of(store, first)->spaces[SPACE_KEYS], &entry);
        first->has_entry = false;
    }
    pop_first(store, queue);
}

void starts_evict_share(struct key_store *store, double share) {
    keys_sweep_now(store);
    for (guint i = 0; i < store->queues->len; i++) {
        struct start_queue *queue = store->queues->pdata[i];
        for (size_t left = (size_t)(share * (double)queue->ring.count) + 1; left && queue->ring.count; left--)
            evict_first(store, queue);
    }
}
