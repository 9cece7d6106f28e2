/* The state of every key of every rule, behind get, put and delete. A key with nothing pending is not stored.
 * One that is not in memory is loaded when it is got (keys_spill.h).
 *
 * Two fast paths are hidden here: "compact_starts" (keys_compact.c) and "prefetch" (keys_prefetch.c). */
#ifndef WEIR_PATTERNS_ENGINE_KEYS_H
#define WEIR_PATTERNS_ENGINE_KEYS_H

#include "patterns/engine/stored_events.h"
#include "patterns/engine/version.h"
#include "patterns/route/router.h"

/* When the key's level was at `level`, the key's clock read `own`. Both have run at one pace since. */
struct key_clock {
    event_time own, level;
};

/* One allocation: | these members | name | runs | */
struct key_state {
    struct timer deadline; /* In its level's time. May be early; never late. */
    struct version *version;
    uint64_t hash;
    struct monitor *monitor; /* NULL unless the version has_monitor. */
    struct key_clock *clock; /* NULL unless a late event has set it. */
    uint32_t name_size;
    /* Its share in its version's counts, as of the last put. */
    uint32_t run_count : 30, has_incident : 1, is_in_table : 1;

    /* The store's own. The first three tell of its entry in the storage, if it has one. */
    event_time stored_due;
    uint32_t stored_list : 2, stored_size_bits : 5, has_entry : 1, is_dirty : 1, is_recent : 1, used_at : 22;
    uint32_t dirty_place; /* From 1, in the list of dirty keys, or 0. */
    char name[];
};

static inline struct text key_name(const struct key_state *key) {
    return (struct text){key->name, key->name_size};
}

static inline struct runs *key_runs(const struct key_state *key) {
    return (struct runs *)(key->name + align8(key->name_size));
}

static inline const struct rule *key_rule(const struct key_state *key) {
    return key->version->member.rule;
}

static inline bool key_is_behind(const struct key_state *key) {
    return key->clock && key->clock->own < key->clock->level;
}

/* What its clock reads when its level is at that time. */
static inline event_time key_time(const struct key_state *key, event_time time) {
    return key_is_behind(key) ? time_add(key->clock->own, time_add(time, -key->clock->level)) : time;
}

void key_set_clock(struct pool *pool, struct key_state *key, struct key_clock clock);
/* By its own clock. */
event_time key_deadline(const struct key_state *key);
/* Sets its timer to that, or to its level's time `latest` if that comes first. */
void key_set_timer(struct key_state *key, event_time latest);

struct key_store;

/* It borrows them all. */
struct store_options {
    const struct matcher_options *matcher;
    const struct stored_events *events;
    struct runner *runner;
    struct entries *entries;
    const GPtrArray *versions; /* By slot, with NULL in a free one. */
    const GPtrArray *levels;
};

struct key_store *keys_new(const struct store_options *options);
void keys_free(struct key_store *store);
/* For a version that has just been given its plan. */
void keys_configure(struct key_store *store, struct version *version, bool is_new);
/* For the small tables of others, which count with the store's own. */
struct pool *keys_table_pool(struct key_store *store);

/* The caller must put or delete a key that it has made or got. */
struct key_state *keys_make(struct key_store *store, struct version *version, struct text name,
                            uint64_t hash);
/* NULL if there is none, and perhaps if it has no use for an event that passes only these gates. */
#define ANY_GATES UINT64_MAX
struct key_state *keys_get(struct key_store *store, struct version *version, struct text name, uint64_t hash,
                           uint64_t gates);
/* A retiring key's result may need the successor's key, at a moment when no key can be loaded. */
static inline void keys_load_successor(struct key_store *store, const struct key_state *key) {
    struct version *successor = key->version->successor;
    if (successor && successor->has_monitor) keys_get(store, successor, key_name(key), key->hash, ANY_GATES);
}

/* Brings its version's counts up to date. A key that is new to the store and has no timer is given one. */
void keys_put(struct key_store *store, struct key_state *key);
void keys_delete(struct key_store *store, struct key_state *key);
/* Makes room for so many more keys. */
void keys_reserve(struct version *version, size_t count);

struct dropped_counts {
    uint64_t starts, others; /* Compact starts; and other runs and queued matches. */
};

/* Deletes all keys of the version. */
struct dropped_counts keys_clear(struct key_store *store, struct version *version);

/* What will alert if nothing else happens. */
uint64_t key_count_pending(const struct key_state *key);

/* Visits the version's keys in memory, but for compact starts, from a cursor of zero until it returns NULL.
 * No key of that version may be added or deleted meanwhile. */
static inline struct key_state *keys_next(const struct version *version, size_t *cursor) {
    while (*cursor < version->keys.capacity) {
        struct key_state *key = version->keys.slots[(*cursor)++].item;
        if (key) return key;
    }
    return NULL;
}

/* The same keys. The caller frees the list. */
GPtrArray *keys_list_hot(const struct version *version);

/* A bit for each of up to 64 routes of a key. A route that has neither bit changes nothing. `may_exist` means
 * nothing unless the version has_compact_starts. */
struct route_picks {
    uint64_t may_start, may_exist;
};

struct route_picks keys_pick_routes(const struct key_store *store, uint64_t hash, const struct route *routes,
                                    size_t count);
/* Returns how many of the keys it took, which is at least one. */
size_t keys_prefetch(struct key_store *store, const struct routed_key *const *keys, size_t count);
/* For the keys whose deadlines come soon after that of this one. */
void keys_prefetch_deadlines(const struct key_store *store, const struct key_state *first);

/* ---- A compact start is a key whose only run has taken one event. keys_get() expands it. */

/* Stores the run that the current event starts in a key that is not there. False if it cannot be compact. */
bool keys_put_start(struct key_store *store, struct version *version, const struct routed_key *key);
/* Those in memory. */
void keys_expand_starts(struct key_store *store, struct version *version);
/* With the cold ones, of which a few may have expired. */
size_t keys_count_starts(struct key_store *store, struct version *version);
/* Forgets the expired ones, if enough have been added to pay for that. */
void keys_sweep(struct key_store *store);
void keys_sweep_now(struct key_store *store);

#endif
