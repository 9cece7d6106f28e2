/* The fast path "prefetch". A key's state is a chain of cache misses: its bucket, its slot in a table, the
 * key, and its runs or its window. The chains of many keys are walked side by side, so that their misses
 * overlap. */
#include "patterns/engine/keys_layout.h"
#include "patterns/engine/monitor.h"

enum { KEYS_MAX = 32, CHAINS_MAX = 128, KEY_BYTES = 184, TIMERS_AHEAD = 8 };

struct chain {
    const struct version *version;
    const struct key_state *key;
    uint64_t hash, gates;
};

/* One for each route whose rule may have the key in its table. */
static size_t list_chains(const struct key_store *store, const struct routed_key *const *keys, size_t count,
                          struct chain *chains) {
    struct version **versions = (struct version **)store->versions->pdata;
    const uint64_t *start_gates = (const uint64_t *)store->start_gates->data;
    size_t listed = 0, slot_count = store->versions->len;
    for (size_t i = 0; i < count; i++) {
        const struct routed_key *key = keys[i];
        struct bucket *bucket = bucket_of(store, key->hash);
        for (const struct route *route = routes_of(key), *end = route + key->route_count; route < end;
             route++) {
            const struct version *version = route->slot < slot_count ? versions[route->slot] : NULL;
            prefetch(version);
            if (version && store->has_cold)
                entries_prefetch(store->entries, &version->spaces[SPACE_KEYS], key->hash);
            if (!version ||
                !(*filter_count(bucket, key->hash, route->slot) | (start_gates[route->slot] == ANY_GATES)))
                continue;
            prefetch_lines(version, offsetof(struct version, successor));
            chains[listed++] = (struct chain){version, NULL, key->hash, route->gates};
            if (listed == CHAINS_MAX) return listed;
        }
    }
    return listed;
}

/* These two return how many chains go on, and move those to the front. */
static size_t prefetch_slots(const struct key_store *store, struct chain *chains, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct version *version = chains[i].version;
        if (!table_may_have(store, version, chains[i].hash)) continue;
        prefetch(&version->keys.slots[table_first(&version->keys, chains[i].hash)]);
        chains[left++] = chains[i];
    }
    return left;
}

static size_t prefetch_keys(struct chain *chains, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct table *keys = &chains[i].version->keys;
        const struct key_state *key =
            table_next(keys, chains[i].hash, &(size_t){table_first(keys, chains[i].hash)});
        if (!key) continue;
        prefetch_lines(key, KEY_BYTES);
        chains[left++] = (struct chain){.key = key, .gates = chains[i].gates};
    }
    return left;
}

size_t keys_prefetch(struct key_store *store, const struct routed_key *const *keys, size_t count) {
    if (!store->prefetches) return count;
    struct chain chains[CHAINS_MAX];
    if (count > KEYS_MAX) count = KEYS_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct bucket *bucket = bucket_of(store, keys[i]->hash);
        prefetch(bucket->tags);
        prefetch(&bucket->places[CELLS - 1]);
    }
    size_t left =
        prefetch_keys(chains, prefetch_slots(store, chains, list_chains(store, keys, count, chains)));
    for (size_t i = 0; i < left; i++) {
        if (chains[i].key->monitor) monitor_prefetch(chains[i].key);
        runs_prefetch(key_runs(chains[i].key), chains[i].gates);
    }
    for (size_t i = 0; i < left; i++) {
        if (chains[i].key->monitor) monitor_prefetch_window(chains[i].key);
    }
    store->prefetched += left;
    return count;
}

void keys_prefetch_deadlines(const struct key_store *store, const struct key_state *first) {
    if (!store->prefetches) return;
    const struct timers *timers = &first->version->level->deadlines;
    const struct key_state *near =
        (const struct key_state *)timers_behind(timers, &first->deadline, TIMERS_AHEAD);
    prefetch_lines(timers_behind(timers, &first->deadline, 2 * TIMERS_AHEAD), KEY_BYTES);
    if (!near) return;
    prefetch(&near->version->keys.slots[table_first(&near->version->keys, near->hash)]);
    runs_prefetch_oldest(key_runs(near), 1);
}
