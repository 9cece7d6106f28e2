/* The state of every key of every rule, behind get, put and delete. A key with nothing pending is not stored.
 *
 * Two fast paths are hidden here: "compact_starts" (keys_compact.c) and "prefetch" (keys_prefetch.c). */
#ifndef WEIR_PATTERNS_ENGINE_KEYS_H
#define WEIR_PATTERNS_ENGINE_KEYS_H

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
    uint32_t run_count : 30, has_incident : 1, is_stored : 1;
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

/* Borrows them all. `versions` is by slot, with NULL in a free one. */
struct key_store *keys_new(struct workspace *work, struct runner *runner, const GPtrArray *versions,
                           struct fast_paths *fast_paths, size_t bytes_max);
void keys_free(struct key_store *store);
/* For a version that has just been given its plan. */
void keys_configure(struct key_store *store, struct version *version, bool is_new);
/* What counts against the memory limit. */
size_t keys_bytes(const struct key_store *store);

/* The caller must put or delete a key that it has made or got. */
struct key_state *keys_make(struct key_store *store, struct version *version, struct text name,
                            uint64_t hash);
/* NULL if there is none, and perhaps if it has no use for an event that passes only these gates. */
#define ANY_GATES UINT64_MAX
struct key_state *keys_get(struct key_store *store, struct version *version, struct text name, uint64_t hash,
                           uint64_t gates);
/* Brings its version's counts up to date. A key that is new to the store and has no timer is given one. */
void keys_put(struct key_store *store, struct key_state *key);
void keys_delete(struct key_store *store, struct key_state *key);
/* Makes room for so many more keys. */
void keys_reserve(struct version *version, size_t count);
/* Deletes all keys of the version, and returns how many runs and queued matches they had. */
uint64_t keys_clear(struct key_store *store, struct version *version);

/* Visits the version's keys, but for compact starts, from a cursor of zero until it returns NULL. No key of
 * that version may be added or deleted meanwhile. */
static inline struct key_state *keys_next(const struct version *version, size_t *cursor) {
    while (*cursor < version->keys.capacity) {
        struct key_state *key = version->keys.slots[(*cursor)++].item;
        if (key) return key;
    }
    return NULL;
}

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
void keys_expand_starts(struct key_store *store, struct version *version);
size_t keys_count_starts(struct key_store *store, struct version *version);
/* Visits those that keys_count_starts() has just counted. */
void keys_visit_starts(const struct version *version,
                       void (*visit)(void *context, struct text name, const struct event *event),
                       void *context);
/* Forgets the expired ones, if enough have been added to pay for that. */
void keys_sweep(struct key_store *store);

#endif
