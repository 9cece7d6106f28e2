#include "patterns/match/keyed.h"

#include <stdlib.h>

struct keyed *keyed_new(struct pool *pool, struct instance *instance, struct text key, uint64_t hash) {
    struct keyed *keyed = pool_take(pool, sizeof *keyed + key.size);
    *keyed = (struct keyed){.instance = instance, .hash = hash, .key_size = (uint32_t)key.size};
    if (key.size) memcpy(keyed->key, key.data, key.size);
    return keyed;
}

void keyed_drop(struct pool *pool, struct keyed *keyed, size_t count) {
    for (size_t i = 0; i < count; i++) trail_release(pool, keyed_partial(keyed, i)->trail);
    keyed->first += (uint32_t)count;
    keyed->count -= (uint32_t)count;
}

void keyed_drop_queue(struct pool *pool, struct keyed *keyed) {
    outcomes_clear(pool, keyed->queue);
    free(keyed->queue->items);
    free(keyed->queue);
    keyed->queue = NULL;
}

void keyed_free(struct pool *pool, struct keyed *keyed) {
    keyed_drop(pool, keyed, keyed->count);
    if (keyed->capacity) pool_give(pool, keyed->partials, keyed->capacity * partial_size(keyed_rule(keyed)));
    if (keyed->queue) keyed_drop_queue(pool, keyed);
    if (keyed->watch) watch_free(pool, keyed->watch);
    pool_give(pool, keyed, sizeof *keyed + keyed->key_size);
}

/* Moves the partial matches to the front of a block that suits `needed` of them. */
static void relocate(struct pool *pool, struct keyed *keyed, size_t needed) {
    size_t size = partial_size(keyed_rule(keyed)), capacity = needed + needed / 2;
    INVARIANT(capacity <= UINT32_MAX);
    char *block = pool_take(pool, capacity * size);
    if (keyed->count) memcpy(block, keyed_partial(keyed, 0), keyed->count * size);
    if (keyed->capacity) pool_give(pool, keyed->partials, keyed->capacity * size);
    keyed->partials = block;
    keyed->first = 0;
    keyed->capacity = (uint32_t)capacity;
}

void keyed_append(struct pool *pool, struct keyed *keyed, const char *partials, size_t count) {
    if (!count) return;
    if (!keyed->count) keyed->first = 0;
    size_t needed = keyed->count + count;
    if (keyed->first + needed > keyed->capacity || keyed->capacity > 8 * needed + 64)
        relocate(pool, keyed, needed);
    memcpy(keyed_partial(keyed, keyed->count), partials, count * partial_size(keyed_rule(keyed)));
    keyed->count += (uint32_t)count;
}

/* The survivors move back to join the rest, so the cost does not depend on how many follow. */
void keyed_sweep(struct pool *pool, struct keyed *keyed, size_t count) {
    size_t removed = 0;
    for (size_t i = count; i--;) {
        struct partial *partial = keyed_partial(keyed, i);
        if (!partial->open) {
            trail_release(pool, partial->trail);
            removed++;
        } else if (removed) {
            memcpy(keyed_partial(keyed, i + removed), partial, partial_size(keyed_rule(keyed)));
        }
    }
    keyed->first += (uint32_t)removed;
    keyed->count -= (uint32_t)removed;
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

void outcomes_add(struct outcomes *outcomes, struct outcome outcome) {
    outcomes->items =
        alloc_reserve(outcomes->items, &outcomes->capacity, outcomes->count + 1, sizeof outcome);
    outcomes->items[outcomes->count++] = outcome;
}

void outcomes_clear(struct pool *pool, struct outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) trail_release(pool, outcomes->items[i].trail);
    outcomes->count = 0;
}
