/* A key's state is a chain of cache misses: its slot, the key, its partial matches, their trails and their
 * events. Each function here walks many chains side by side, so that their misses overlap. */
#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"

enum { KEYS_MAX = 32, CHAINS_MAX = 128, KEY_BYTES = 160, PARTIALS_BYTES_MAX = 2048, TIMERS_AHEAD = 8 };

struct chain {
    const struct instance *instance;
    const struct keyed *keyed;
    uint64_t hash, gates;
};

/* One for each route whose rule may have the key in its table. */
static size_t list_chains(const struct matcher *matcher, const struct routed_key *const *keys, size_t count,
                          struct chain *chains) {
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        const struct routed_key *key = keys[i];
        const uint8_t *awake = dormitory_bucket(&matcher->dormitory, key->hash)->awake;
        for (const struct route *route = routes_of(key), *end = route + key->route_count; route < end;
             route++) {
            const struct instance *instance =
                route->slot < matcher->slot_count ? matcher->instances[route->slot] : NULL;
            prefetch(instance);
            if (!instance ||
                !(awake[awake_index(key->hash, route->slot)] | (matcher->callers[route->slot] == UINT64_MAX)))
                continue;
            prefetch_lines(instance, offsetof(struct instance, measures));
            chains[listed++] = (struct chain){instance, NULL, key->hash, route->gates};
            if (listed == CHAINS_MAX) return listed;
        }
    }
    return listed;
}

/* These two return how many chains go on, and move those to the front. */
static size_t prefetch_slots(const struct matcher *matcher, struct chain *chains, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct instance *instance = chains[i].instance;
        if (!may_have_key(matcher, instance, chains[i].hash)) continue;
        prefetch(&instance->keys.slots[table_first(&instance->keys, chains[i].hash)]);
        chains[left++] = chains[i];
    }
    return left;
}

static size_t prefetch_keys(struct chain *chains, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct table *keys = &chains[i].instance->keys;
        const struct keyed *keyed =
            table_next(keys, chains[i].hash, &(size_t){table_first(keys, chains[i].hash)});
        if (!keyed) continue;
        prefetch_lines(keyed, KEY_BYTES);
        chains[left++] = (struct chain){.keyed = keyed, .gates = chains[i].gates};
    }
    return left;
}

static void prefetch_windows(const struct chain *chains, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct watch *watch = chains[i].keyed->watch;
        if (!watch || !watch->window) continue;
        prefetch_lines(watch->window, sizeof(struct window) + keyed_rule(chains[i].keyed)->running_count *
                                                                  sizeof(struct running));
        prefetch(watch->latest);
    }
}

size_t matcher_prefetch(const struct matcher *matcher, const struct routed_key *const *keys, size_t count) {
    struct chain chains[CHAINS_MAX];
    if (count > KEYS_MAX) count = KEYS_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct bucket_of_beds *bucket = dormitory_bucket(&matcher->dormitory, keys[i]->hash);
        prefetch(bucket->tags);
        prefetch(&bucket->places[BEDS - 1]);
    }
    size_t left = list_chains(matcher, keys, count, chains);
    left = prefetch_keys(chains, prefetch_slots(matcher, chains, left));
    bool has_watches = false;
    for (size_t i = 0; i < left; i++) {
        const struct keyed *keyed = chains[i].keyed;
        if (keyed->watch) prefetch_lines(keyed->watch, sizeof *keyed->watch);
        has_watches |= keyed->watch != NULL;
        size_t bytes = ((size_t)keyed->count + 1) * keyed->partial_size;
        if (!(keyed->wants & chains[i].gates) || keyed->crowd) continue;
        prefetch_lines(keyed_partial(keyed, 0), bytes < PARTIALS_BYTES_MAX ? bytes : PARTIALS_BYTES_MAX);
    }
    if (has_watches) prefetch_windows(chains, left);
    return count;
}

void prefetch_deadlines(const struct timers *deadlines, const struct timer *first) {
    const struct keyed *far = (const struct keyed *)timers_behind(deadlines, first, 2 * TIMERS_AHEAD),
                       *near = (const struct keyed *)timers_behind(deadlines, first, TIMERS_AHEAD);
    if (far) prefetch_lines(far, KEY_BYTES);
    if (!near) return;
    prefetch(&near->instance->keys.slots[table_first(&near->instance->keys, near->hash)]);
    prefetch(keyed_partial(near, 0));
}

void release_discarded(struct workspace *work) {
    struct event *events[DISCARDED_MAX];
    struct trail **trails = work->discarded;
    for (size_t count = work->discarded_count, left; count; count = left) {
        size_t event_count = left = 0;
        for (size_t i = 0; i < count; i++) {
            struct trail *trail = trails[i];
            if (--trail->references) continue;
            prefetch(&trail->event->size);
            prefetch(trail->earlier);
            events[event_count++] = trail->event;
            trails[left] = trail->earlier;
            left += trail->earlier != NULL;
            pool_give(&work->pool, trail, sizeof *trail);
        }
        for (size_t i = 0; i < event_count; i++) event_release(&work->pool, events[i]);
    }
    work->discarded_count = 0;
}
