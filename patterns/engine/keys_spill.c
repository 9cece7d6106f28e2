/* Moves keys between memory and the storage. Which keys leave is decided as by the CLOCK algorithm. */
#include "patterns/engine/keys_layout.h"
#include "patterns/engine/monitor.h"

enum { FORMAT = 3, LOADED_AT_ONCE = 512, LARGE_BYTES_MIN = 128 * 1024, BYTES_PER_EVENT = 256 };

static struct space *space_of(struct version *version) {
    return &version->spaces[SPACE_KEYS];
}

static struct entry stored_entry(const struct key_state *key) {
    return (struct entry){key->hash, key_name(key), {key->stored_due, key->stored_list}, {0}};
}

void key_note_stored(struct key_state *key, const struct entry *entry) {
    key->has_entry = true;
    key->stored_due = entry->place.due;
    key->stored_list = entry->place.list;
    key->stored_size_bits = MIN(31, g_bit_storage(entry->value.size));
}

/* ---- The list of dirty keys. A free place has the next free one, as an odd number. */

void key_list_dirty(struct key_store *store, struct key_state *key) {
    if (!store->free_dirty_place) g_ptr_array_add(store->dirty, key);
    key->dirty_place = store->free_dirty_place ? store->free_dirty_place : store->dirty->len;
    if (store->free_dirty_place) {
        store->free_dirty_place = GPOINTER_TO_SIZE(store->dirty->pdata[key->dirty_place - 1]) >> 1;
        store->dirty->pdata[key->dirty_place - 1] = key;
    }
    store->dirty_count++;
}

static void make_clean(struct key_store *store, struct key_state *key) {
    key->is_dirty = false;
    if (!key->dirty_place) return;
    store->dirty->pdata[key->dirty_place - 1] = GSIZE_TO_POINTER((size_t)store->free_dirty_place << 1 | 1);
    store->free_dirty_place = key->dirty_place;
    key->dirty_place = 0;
    if (!--store->dirty_count) g_ptr_array_set_size(store->dirty, store->free_dirty_place = 0);
}

void key_forget_stored(struct key_store *store, struct key_state *key) {
    make_clean(store, key);
    struct entry entry = stored_entry(key);
    if (key->has_entry) entries_remove(store->entries, space_of(key->version), &entry);
}

/* ---- Writing. */

static void write_key(struct key_store *store, struct key_state *key) {
    struct entry entry = stored_entry(key);
    struct entry_place old = entry.place;
    entry.place = (struct entry_place){timers_due(&key->version->level->deadlines, &key->deadline),
                                       runs_queued(key_runs(key)) ? LIST_QUEUED
                                       : key->has_incident        ? LIST_INCIDENTS
                                                                  : LIST_KEYS};
    entry.value = key_state_encode(store, key);
    entries_put(store->entries, space_of(key->version), &entry, key->has_entry ? &old : NULL);
    key_note_stored(key, &entry);
    make_clean(store, key);
    if (store->encoded.capacity > LARGE_BYTES_MIN) buffer_fini(&store->encoded);
}

size_t keys_count_dirty(const struct key_store *store) {
    return store->dirty_count + starts_count_unwritten(store);
}

size_t keys_write(struct key_store *store, size_t most) {
    enum { AHEAD = 8 };
    size_t count = starts_write(store, most);
    for (; count < most && store->dirty_count; store->next_dirty++) {
        if (store->next_dirty >= store->dirty->len) store->next_dirty = 0;
        if (store->next_dirty + AHEAD < store->dirty->len)
            prefetch_lines(store->dirty->pdata[store->next_dirty + AHEAD], 3 * LINE_BYTES);
        void *place = store->dirty->pdata[store->next_dirty];
        if (GPOINTER_TO_SIZE(place) & 1) continue;
        write_key(store, place);
        count++;
    }
    return count;
}

/* ---- Evicting. */

static bool must_stay(const struct key_state *key) {
    return runs_queued(key_runs(key)) || monitor_instant(key->monitor) != TIME_MAX;
}

/* To load a large key for every event would take longer than all other work. So it stays until about as many
 * events have passed it by as it holds. */
static bool is_large_and_in_use(const struct key_store *store, const struct key_state *key) {
    size_t size = (size_t)1 << key->stored_size_bits;
    uint32_t idle = (use_stamp(store->work) - key->used_at) % USE_STAMPS;
    return size > MAX(LARGE_BYTES_MIN, store->bytes_max / 32) &&
           (size_t)idle * EVENTS_PER_STAMP < size / BYTES_PER_EVENT;
}

static void evict(struct key_store *store, struct key_state *key) {
    struct entry entry = stored_entry(key);
    entries_mark_cold(store->entries, space_of(key->version), &entry);
    table_remove(&key->version->keys, key->hash, key);
    key_release(store, key);
}

/* The hand jumps about. If it went along the table, the part ahead of it would fill up. */
static void evict_unused(struct key_store *store, struct version *version, double share) {
    for (size_t left = (size_t)(share * (double)version->keys.capacity) + 1; left && version->keys.count;
         left--) {
        version->hand += UINT64_C(0x9E3779B97F4A7C15);
        struct key_state *key = version->keys.slots[table_first(&version->keys, version->hand)].item;
        if (!key) continue;
        bool was_used = key->is_recent;
        key->is_recent = false;
        if (was_used || must_stay(key) || is_large_and_in_use(store, key)) continue;
        if (key->is_dirty) write_key(store, key);
        if (!is_large_and_in_use(store, key)) evict(store, key);
    }
}

void keys_evict_share(struct key_store *store, double share) {
    starts_evict_share(store, share);
    for (guint slot = 0; slot < store->versions->len; slot++) {
        if (store->versions->pdata[slot]) evict_unused(store, store->versions->pdata[slot], share);
    }
    runner_collect(store->runner);
    keys_recount_cold(store);
}

void keys_evict_all(struct key_store *store, struct version *version) {
    g_autoptr(GPtrArray) hot = keys_list_hot(version);
    for (guint i = 0; i < hot->len; i++) {
        struct key_state *key = hot->pdata[i];
        if (must_stay(key)) continue;
        if (key->is_dirty) write_key(store, key);
        evict(store, key);
    }
    runner_collect(store->runner);
    keys_recount_cold(store);
}

/* ---- Loading. */

static event_time cold_due(struct version *version) {
    return time_min(space_next_due(space_of(version), LIST_KEYS),
                    space_next_due(space_of(version), LIST_INCIDENTS));
}

void keys_recount_cold(struct key_store *store) {
    struct version **versions = (struct version **)store->versions->pdata;
    store->has_cold = false;
    for (guint slot = 0; slot < store->levels->len; slot++)
        ((struct level *)store->levels->pdata[slot])->cold_due = TIME_MAX;
    for (guint slot = 0; slot < store->versions->len; slot++) {
        struct version *version = versions[slot];
        if (!version || !space_cold(space_of(version))) continue;
        store->has_cold = true;
        version->level->cold_due = time_min(version->level->cold_due, cold_due(version));
    }
}

bool keys_is_hot(struct key_store *store, struct version *version, const struct entry *entry) {
    return key_in_table(store, version, entry->name, entry->hash) ||
           starts_have(store, version, entry->name, entry->hash);
}

/* A start becomes a key like any other, which is dirty because it belongs in another list. */
static struct key_state *load(struct key_store *store, struct version *version, const struct entry *entry) {
    struct wire wire = {entry->value, false};
    struct key_header header = key_header_read(&wire);
    struct key_state *key = keys_make(store, version, entry->name, entry->hash);
    key->run_count = (uint32_t)header.run_count;
    key->has_incident = header.has_incident;
    key_note_stored(key, entry);
    entries_mark_hot(store->entries, space_of(version), entry);
    if (!entries_expect(store->entries, key_state_decode(store, key, &wire, store->events, FORMAT))) {
        keys_delete(store, key);
        return NULL;
    }
    timers_set(&version->level->deadlines, &key->deadline, entry->place.due);
    key->is_dirty = entry->place.list != LIST_SILENT; /* So that it is not listed. */
    keys_put(store, key);
    key->is_dirty = entry->place.list == LIST_SILENT;
    store->loaded++;
    return key;
}

struct key_state *keys_load(struct key_store *store, struct version *version, const struct entry *entry) {
    return keys_is_hot(store, version, entry) ? NULL : load(store, version, entry);
}

struct key_state *key_from_storage(struct key_store *store, struct version *version, struct text name,
                                   uint64_t hash) {
    struct entry entry = {.hash = hash, .name = name};
    bool is_cold = entries_may_be_cold(store->entries, space_of(version), hash) &&
                   !starts_have(store, version, name, hash) &&
                   entries_get(store->entries, space_of(version), version->level->reached, &entry);
    return is_cold ? load(store, version, &entry) : NULL;
}

struct loading {
    struct key_store *store;
    struct version *version;
    size_t bytes;
};

static bool load_unless_enough(void *context, const struct entry *entry) {
    struct loading *loading = context;
    if (loading->bytes > loading->store->bytes_max / 64) return false;
    if (keys_load(loading->store, loading->version, entry)) loading->bytes += entry->value.size;
    return true;
}

void keys_load_some(struct key_store *store, struct version *version, enum entry_list list) {
    entries_take_next(store->entries, space_of(version), list, LOADED_AT_ONCE, load_unless_enough,
                      &(struct loading){store, version, 0});
}

void keys_load_due(struct key_store *store, const struct level *level) {
    for (guint slot = 0; slot < store->versions->len; slot++) {
        struct version *version = store->versions->pdata[slot];
        for (enum entry_list list = LIST_KEYS; version && version->level == level && list <= LIST_INCIDENTS;
             list++) {
            if (space_next_due(space_of(version), list) <= level->cold_due)
                keys_load_some(store, version, list);
        }
    }
    keys_recount_cold(store);
}

static bool is_hot_start(void *context, const struct entry *entry) {
    const struct loading *loading = context;
    return keys_is_hot(loading->store, loading->version, entry);
}

void keys_expire_cold(struct key_store *store, struct version *version) {
    entries_expire(store->entries, space_of(version), version->level->reached);
}

uint64_t cold_starts_count(struct key_store *store, struct version *version) {
    return entries_count_silent(store->entries, space_of(version), version->level->reached, is_hot_start,
                                &(struct loading){store, version, 0});
}

uint64_t keys_count_loads(const struct key_store *store) {
    return store->loaded;
}

/* ---- Memory. */

struct store_bytes keys_bytes(const struct key_store *store) {
    const struct pool *first = &store->work->pool, *second = &store->pool;
    size_t other = store->bucket_count * sizeof *store->buckets +
                   store->hot_count * 2 * sizeof(struct timer_entry) + store->dirty->len * sizeof(void *);
    return (struct store_bytes){first->bytes_taken + second->bytes_taken + other,
                                first->bytes_held + second->bytes_held + other,
                                first->bytes_spare + second->bytes_spare};
}

void keys_trim(struct key_store *store) {
    buckets_shrink(store);
    if (!store->dirty_count) g_free(g_ptr_array_steal(store->dirty, NULL));
    pool_trim(&store->work->pool);
    pool_trim(&store->pool);
}
