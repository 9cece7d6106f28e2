/* What the matcher gives up at its limits. It drops whole keys, so that no match comes out with events
 * missing. */
#include <stdlib.h>

#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"

void shed_key(struct matcher *matcher, struct keyed *keyed, enum shed_reason reason) {
    struct workspace *work = &matcher->work;
    struct text key = {keyed->key, keyed->key_size};
    /* For memory the key may be on another level than the one that is running, so it cannot emit a match. */
    size_t lost_in_queue = reason == SHED_MEMORY ? keyed_queued(keyed) : 0;
    if (lost_in_queue) queue_drop(matcher, keyed);
    if (matcher->limits.handler)
        matcher->limits.handler(work->context, &(struct shedding){keyed_rule(keyed), key, reason,
                                                                  keyed_live(keyed) + lost_in_queue +
                                                                      (reason == SHED_MEMORY && keyed->watch),
                                                                  work->evaluator->now});
    keyed_drop(work, keyed, keyed->count);
    if (keyed->queue) report_outcomes(work, keyed);
}

struct weighed {
    struct keyed *keyed;
    uint64_t weight;
};

/* The bytes of its trails, as if they shared nothing and all events were as large as the last. */
static uint64_t weight_of(const struct keyed *keyed) {
    uint64_t weight = sizeof *keyed;
    if (keyed->watch) weight += keyed->watch->incident.size + keyed->watch->delayed.size;
    if (keyed->watch && keyed->watch->window)
        weight += keyed->watch->window->entries.count * keyed->watch->latest->size;
    for (size_t i = 0; i < keyed->count; i++) {
        const struct trail *trail = keyed_partial(keyed, i)->trail;
        if (trail) weight += (trail->length + follower_pairs(keyed)) * (sizeof *trail + trail->event->size);
    }
    return weight;
}

static struct instance *heaviest_instance(const struct matcher *matcher) {
    struct instance *heaviest = NULL;
    uint64_t most = 0;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        uint64_t weight = 0;
        for (size_t i = 0; instance && i < instance->keys.capacity; i++)
            weight += instance->keys.slots[i].item ? weight_of(instance->keys.slots[i].item) : 0;
        if (weight <= most) continue;
        most = weight;
        heaviest = instance;
    }
    return heaviest;
}

static int heaviest_first(const void *left, const void *right) {
    const struct weighed *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* Nothing else would ever close it. The key's level may be ahead of the one that is running, or behind it, so
 * the time is after both. */
static void close_incident(struct workspace *work, struct keyed *keyed) {
    if (!keyed->watch) return;
    event_time now = work->evaluator->now;
    work->evaluator->now = time_add(time_max(now, keyed->watch->checked_at), 1);
    incident_abandon(work, keyed, REASON_NO_DATA, false);
    work->evaluator->now = now;
}

/* It goes down to four fifths of the limit, so that its look at every key is paid for by what it frees. */
void shed_for_memory(struct matcher *matcher) {
    size_t goal = matcher->limits.bytes / 5 * 4;
    for (size_t slot = 0; slot < matcher->slot_count && matcher->dormitory.count; slot++) {
        if (matcher->instances[slot]) dormant_wake_all(matcher, matcher->instances[slot]);
    }
    release_discarded(&matcher->work);
    if (bytes_of_keys(&matcher->work) <= matcher->limits.bytes) return;
    for (struct instance *instance;
         bytes_of_keys(&matcher->work) > goal && (instance = heaviest_instance(matcher));) {
        struct weighed *keys = alloc_zeroed(instance->keys.count, sizeof *keys);
        size_t count = 0;
        for (size_t i = 0; i < instance->keys.capacity; i++) {
            struct keyed *keyed = instance->keys.slots[i].item;
            if (keyed) keys[count++] = (struct weighed){keyed, weight_of(keyed)};
        }
        qsort(keys, count, sizeof *keys, heaviest_first);
        for (size_t i = 0; i < count && bytes_of_keys(&matcher->work) > goal; i++) {
            shed_key(matcher, keys[i].keyed, SHED_MEMORY);
            close_incident(&matcher->work, keys[i].keyed);
            remove_key(matcher, keys[i].keyed);
            release_discarded(&matcher->work);
        }
        free(keys);
    }
}
