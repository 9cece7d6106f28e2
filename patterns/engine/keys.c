#include "patterns/engine/keys.h"

#include <stdlib.h>

#include "patterns/engine/keys_layout.h"
#include "patterns/engine/monitor.h"

struct key_store *keys_new(const struct store_options *options) {
    struct workspace *work = options->events->work;
    struct fast_paths *fast_paths = options->matcher->fast_paths;
    struct key_store *store = alloc_bytes(sizeof *store);
    *store = (struct key_store){.work = work,
                                .runner = options->runner,
                                .versions = options->versions,
                                .levels = options->levels,
                                .start_gates = g_array_new(false, true, sizeof(uint64_t)),
                                .queues = g_ptr_array_new(),
                                .bytes_max = options->matcher->bytes_max,
                                .fast_paths = fast_paths,
                                .compacts = !work->tracer && fast_path_is_on(fast_paths, "compact_starts"),
                                .prefetches = fast_path_is_on(fast_paths, "prefetch"),
                                .entries = options->entries,
                                .events = options->events,
                                .lists_dirty = options->matcher->is_saved,
                                .dirty = g_ptr_array_new()};
    buckets_grow(store);
    return store;
}

void keys_free(struct key_store *store) {
    fast_path_add_uses(store->fast_paths, "compact_starts", store->compacted);
    fast_path_add_uses(store->fast_paths, "prefetch", store->prefetched);
    g_array_unref(store->start_gates);
    g_ptr_array_unref(store->queues);
    g_ptr_array_unref(store->dirty);
    buffer_fini(&store->encoded);
    free(store->buckets);
    pool_fini(&store->pool);
    free(store);
}

void keys_configure(struct key_store *store, struct version *version, bool is_new) {
    bool suits = store->compacts && version->plan.single_gates && !version->has_monitor &&
                 !version->member.rule->expected;
    if (is_new) version->is_in_filter = suits;
    version->has_compact_starts = suits && version->is_in_filter;
    version->keys.pool = &store->pool;
    version->spaces[SPACE_KEYS].span = version->plan.within;
    g_array_set_size(store->start_gates, store->versions->len);
    g_array_index(store->start_gates, uint64_t, version->member.slot) =
        version->is_in_filter ? version->plan.start_gates | version->plan.guard_gates : ANY_GATES;
}

struct pool *keys_table_pool(struct key_store *store) {
    return &store->pool;
}

static size_t key_size(const struct version *version, size_t name_size) {
    return sizeof(struct key_state) + align8(name_size) + runs_size(&version->plan);
}

struct key_state *keys_make(struct key_store *store, struct version *version, struct text name,
                            uint64_t hash) {
    const struct tracer *tracer = store->work->tracer;
    struct key_state *key = pool_take(&store->work->pool, key_size(version, name.size));
    *key = (struct key_state){.version = version, .hash = hash, .name_size = (uint32_t)name.size};
    if (name.size) memcpy(key->name, name.data, name.size);
    runs_init(key_runs(key), &version->plan,
              tracer && tracer->rule == version->member.rule->variable && text_equal(tracer->key, name));
    return key;
}

struct key_state *key_in_table(const struct key_store *store, const struct version *version, struct text name,
                               uint64_t hash) {
    struct key_state *key = NULL;
    if (!table_may_have(store, version, hash)) return NULL;
    for (size_t at = table_first(&version->keys, hash); (key = table_next(&version->keys, hash, &at));) {
        if (text_equal(key_name(key), name)) break;
    }
    return key;
}

struct key_state *keys_get(struct key_store *store, struct version *version, struct text name, uint64_t hash,
                           uint64_t gates) {
    struct key_state *key = version->starts.count && (gates & version->plan.single_gates)
                                ? starts_take(store, version, name, hash)
                                : NULL;
    if (!key) key = key_in_table(store, version, name, hash);
    if (!store->has_cold) return key;
    if (!key) key = key_from_storage(store, version, name, hash);
    if (key) keys_load_successor(store, key);
    return key;
}

GPtrArray *keys_list_hot(const struct version *version) {
    GPtrArray *keys = g_ptr_array_sized_new((guint)version->keys.count);
    struct key_state *key;
    for (size_t at = 0; (key = keys_next(version, &at));) g_ptr_array_add(keys, key);
    return keys;
}

void key_set_clock(struct pool *pool, struct key_state *key, struct key_clock clock) {
    if (!key->clock) key->clock = pool_take(pool, sizeof clock);
    *key->clock = clock;
}

event_time key_deadline(const struct key_state *key) {
    return time_min(key->monitor ? monitor_deadline(key) : TIME_MAX, runs_deadline(key_runs(key)));
}

void key_set_timer(struct key_state *key, event_time latest) {
    event_time due = key_deadline(key);
    if (key_is_behind(key) && due != TIME_MAX)
        due = time_add(key->clock->level, time_add(due, -key->clock->own));
    timers_set(&key->version->level->deadlines, &key->deadline, time_min(latest, due));
}

static void set_counts(struct key_state *key, size_t run_count, bool has_incident) {
    key->version->run_count += run_count - key->run_count;
    key->version->incident_count += (uint64_t)has_incident - key->has_incident;
    key->run_count = (uint32_t)run_count;
    key->has_incident = has_incident;
}

void keys_put(struct key_store *store, struct key_state *key) {
    set_counts(key, runs_count(key_runs(key)), key->monitor && monitor_incident(key->monitor).size);
    if (!key->is_dirty && store->lists_dirty) key_list_dirty(store, key);
    key->is_dirty = key->is_recent = true;
    key->used_at = use_stamp(store->work);
    if (key->is_in_table) return;
    key->is_in_table = true;
    store->hot_count++;
    filter_change(store, key->version, key->hash, 1);
    table_add(&key->version->keys, key->hash, key);
    if (!timer_is_set(&key->deadline)) key_set_timer(key, TIME_MAX);
}

void key_release(struct key_store *store, struct key_state *key) {
    if (key->is_in_table) filter_change(store, key->version, key->hash, -1);
    store->hot_count -= key->is_in_table;
    if (timer_is_set(&key->deadline)) timers_set(&key->version->level->deadlines, &key->deadline, TIME_MAX);
    runs_fini(store->runner, key_runs(key));
    if (key->monitor) monitor_free(&store->work->pool, key);
    if (key->clock) pool_give(&store->work->pool, key->clock, sizeof *key->clock);
    pool_give(&store->work->pool, key, key_size(key->version, key->name_size));
}

static void key_free(struct key_store *store, struct key_state *key) {
    set_counts(key, 0, false);
    if (key->has_entry || key->dirty_place) key_forget_stored(store, key);
    key_release(store, key);
}

void keys_delete(struct key_store *store, struct key_state *key) {
    if (key->is_in_table) table_remove(&key->version->keys, key->hash, key);
    key_free(store, key);
}

/* Keys that come in the order of one table would pile up in a smaller one. */
void keys_reserve(struct version *version, size_t count) {
    table_reserve(&version->keys, version->keys.count + count);
}

struct dropped_counts keys_clear(struct key_store *store, struct version *version) {
    struct dropped_counts dropped = {cold_starts_count(store, version), version->run_count};
    entries_drop(store->entries, &version->spaces[SPACE_KEYS]);
    dropped.starts += starts_clear(store, version);
    struct key_state *key;
    for (size_t at = 0; (key = keys_next(version, &at)); key_free(store, key))
        dropped.others += runs_queued(key_runs(key));
    version->run_count = version->incident_count = 0;
    table_fini(&version->keys);
    runner_collect(store->runner);
    return dropped;
}

static uint64_t pick_cold(const struct key_store *store, uint64_t hash, const struct route *routes,
                          size_t count) {
    uint64_t picks = 0;
    for (size_t i = 0; i < count; i++) {
        const struct version *version =
            routes[i].slot < store->versions->len ? store->versions->pdata[routes[i].slot] : NULL;
        if (version && entries_may_be_cold(store->entries, &version->spaces[SPACE_KEYS], hash))
            picks |= UINT64_C(1) << i;
    }
    return picks;
}

/* Which routes matter cannot be predicted, so they are picked with no jump. */
struct route_picks keys_pick_routes(const struct key_store *store, uint64_t hash, const struct route *routes,
                                    size_t count) {
    struct bucket *bucket = bucket_of(store, hash);
    struct route_picks picks = {0};
    for (size_t i = count; i--;) {
        uint32_t slot = routes[i].slot;
        uint64_t gates =
            slot < store->start_gates->len ? g_array_index(store->start_gates, uint64_t, slot) : 0;
        picks.may_start = picks.may_start << 1 | ((routes[i].gates & gates) != 0);
        picks.may_exist = picks.may_exist << 1 |
                          ((*filter_count(bucket, hash, slot) != 0) | has_tag(bucket, tag_of(hash, slot)));
    }
    if (store->has_cold) picks.may_exist |= pick_cold(store, hash, routes, count);
    return picks;
}
