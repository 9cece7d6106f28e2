#include "patterns/engine/keyed.h"

#include <stdlib.h>

static size_t own_block_at(size_t key_size) {
    return align8(offsetof(struct keyed, key) + key_size);
}

static void release_block(struct pool *pool, const struct keyed *keyed) {
    if (keyed->partials != (const char *)keyed + own_block_at(keyed->key_size))
        pool_give(pool, keyed->partials, (size_t)keyed->capacity * keyed->partial_size);
}

struct keyed *keyed_new(struct workspace *work, struct instance *instance, struct text key, uint64_t hash) {
    struct keyed *keyed = pool_take(&work->pool, own_block_at(key.size) + instance->partial_size);
    *keyed = (struct keyed){.instance = instance,
                            .hash = hash,
                            .partials = (char *)keyed + own_block_at(key.size),
                            .capacity = 1,
                            .partial_size = instance->partial_size,
                            .key_size = (uint32_t)key.size,
                            .is_traced = is_traced(work, instance, key)};
    if (key.size) memcpy(keyed->key, key.data, key.size);
    return keyed;
}

void keyed_free(struct matcher *matcher, struct keyed *keyed) {
    struct workspace *work = &matcher->work;
    if (timer_is_set(&keyed->deadline))
        timers_set(deadlines_of(matcher, keyed->instance), &keyed->deadline, TIME_MAX);
    keyed->instance->partials -= keyed->counted;
    keyed->instance->incidents -= keyed->has_incident;
    keyed_drop(work, keyed, keyed->count);
    if (keyed->crowd) crowd_disperse(work, keyed);
    if (keyed->queue) queue_drop(matcher, keyed);
    if (keyed->watch) watch_free(matcher, keyed);
    release_block(&work->pool, keyed);
    pool_give(&work->pool, keyed, own_block_at(keyed->key_size) + keyed->partial_size);
}

static void forget(struct workspace *work, const struct keyed *keyed, const struct partial *partial) {
    if (partial->trail) {
        trail_discard(work, partial->trail);
    } else {
        keyed->crowd->holes--;
    }
}

static bool can_lead(const struct partial *partial) {
    return partial->trail && !partial->only_follows;
}

void keyed_drop(struct workspace *work, struct keyed *keyed, size_t count) {
    size_t dropped = 0;
    for (; dropped < keyed->count && (dropped < count || !can_lead(keyed_partial(keyed, dropped))); dropped++)
        forget(work, keyed, keyed_partial(keyed, dropped));
    if (dropped && keyed->followers) set_followers(work, keyed, 0);
    keyed->first += (uint32_t)dropped;
    keyed->count -= (uint32_t)dropped;
}

/* Moves the partial matches to the front of a block that suits `needed` of them. */
static void relocate(struct pool *pool, struct keyed *keyed, size_t needed) {
    size_t capacity = needed + needed / 2 + 1;
    INVARIANT(capacity <= UINT32_MAX);
    char *block = pool_take(pool, capacity * keyed->partial_size);
    memcpy(block, keyed_partial(keyed, 0), (size_t)keyed->count * keyed->partial_size);
    release_block(pool, keyed);
    keyed->partials = block;
    keyed->first = 0;
    keyed->capacity = (uint32_t)capacity;
}

struct partial *keyed_extend(struct pool *pool, struct keyed *keyed, size_t count) {
    if (!keyed->count) keyed->first = 0;
    size_t needed = keyed->count + count;
    if (keyed->first + needed > keyed->capacity || keyed->capacity > 8 * needed + 64)
        relocate(pool, keyed, needed);
    keyed->count += (uint32_t)count;
    return keyed_partial(keyed, needed - count);
}

void keyed_append(struct pool *pool, struct keyed *keyed, const char *partials, size_t count) {
    if (count) memcpy(keyed_extend(pool, keyed, count), partials, count * keyed->partial_size);
}

/* Moves the partial matches from `at` on back, as far as the next hole, and returns how many. */
static size_t open_place(struct pool *pool, struct keyed *keyed, size_t at) {
    size_t hole = at;
    while (hole < keyed->count && keyed_partial(keyed, hole)->trail) hole++;
    if (hole == keyed->count) {
        keyed_extend(pool, keyed, 1);
    } else {
        keyed->crowd->holes--;
    }
    memmove(keyed_partial(keyed, at + 1), keyed_partial(keyed, at), (hole - at) * keyed->partial_size);
    return hole - at;
}

static void leave_hole(struct keyed *keyed, size_t index) {
    keyed_partial(keyed, index)->trail = NULL;
    keyed_partial(keyed, index)->open = 0;
    keyed->crowd->holes++;
}

void keyed_make_hole(struct workspace *work, struct keyed *keyed, size_t index) {
    trail_discard(work, keyed_partial(keyed, index)->trail);
    leave_hole(keyed, index);
}

size_t keyed_replace(struct workspace *work, struct keyed *keyed, struct range group) {
    size_t count = work->made.size / keyed->partial_size, moved = 0;
    for (; group.to - group.from < count; group.to++) moved += open_place(&work->pool, keyed, group.to);
    if (count) memcpy(keyed_partial(keyed, group.from), work->made.data, work->made.size);
    for (size_t i = group.from + count; i < group.to; i++) leave_hole(keyed, i);
    keyed_drop(work, keyed, 0);
    return moved;
}

/* The survivors move back to join the rest, so the cost does not depend on how many follow. */
void keyed_sweep(struct workspace *work, struct keyed *keyed, size_t count) {
    size_t removed = 0;
    for (size_t i = count; i--;) {
        struct partial *partial = keyed_partial(keyed, i);
        if (!partial->open) {
            forget(work, keyed, partial);
            removed++;
        } else if (removed) {
            memcpy(keyed_partial(keyed, i + removed), partial, keyed->partial_size);
        }
    }
    keyed->first += (uint32_t)removed;
    keyed->count -= (uint32_t)removed;
    keyed_drop(work, keyed, 0);
}

void keyed_close_holes(struct workspace *work, struct keyed *keyed) {
    if (keyed->crowd && keyed->crowd->holes) keyed_sweep(work, keyed, keyed->count);
}

size_t keyed_count_before(const struct keyed *keyed, uint64_t tick) {
    size_t low = 0, high = keyed->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (keyed_partial(keyed, middle)->start < tick) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct range keyed_group(const struct keyed *keyed, uint64_t start) {
    size_t from = keyed_count_before(keyed, start), to = from;
    while (to < keyed->count && keyed_partial(keyed, to)->start == start) to++;
    return (struct range){from, to};
}

void outcomes_add(struct outcomes *outcomes, struct outcome outcome) {
    outcomes->items =
        alloc_reserve(outcomes->items, &outcomes->capacity, outcomes->count + 1, sizeof outcome);
    outcomes->items[outcomes->count++] = outcome;
}

void outcomes_clear(struct pool *pool, struct outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) trail_release(pool, outcomes->items[i].trail);
    outcomes->count = 0;
}
