/* For each member that has keys: its serial, their number, and for each key
 *
 *     | key | matches | size of the rest | tick | nodes | partial matches | queue | watch, if the rule has
 * one |
 *
 * A node comes after the one that it extends, and has its event unless an earlier node of that tick had it.
 */
#include "patterns/engine/saved.h"

#include <endian.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/memory/arena.h"
#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"
#include "patterns/route/key.h"

enum { PREFETCH_DISTANCE = 12, EVENT_BYTES_PREFETCHED = 5 * LINE_BYTES };

struct saver {
    const struct event_codec *events;
    struct trail **nodes; /* Each is marked, and has one more than its index here in place of its length. */
    size_t count, capacity;
    struct buffer body;
};

static void list_nodes(struct saver *saver, struct trail *trail) {
    size_t fresh = 0;
    for (const struct trail *node = trail; node && !node->marked; node = node->earlier) fresh++;
    saver->nodes =
        alloc_reserve(saver->nodes, &saver->capacity, saver->count + fresh, sizeof(struct trail *));
    for (size_t i = fresh; i--; trail = trail->earlier) {
        saver->nodes[saver->count + i] = trail;
        trail->marked = true;
        trail->length = (uint32_t)(saver->count + i + 1);
    }
    saver->count += fresh;
}

static void save_nodes(struct saver *saver) {
    wire_put(&saver->body, saver->count);
    for (size_t i = 0; i < saver->count; i++) {
        const struct trail *node = saver->nodes[i];
        wire_put(&saver->body, node->earlier ? node->earlier->length : 0);
        wire_put(&saver->body, node->way);
        wire_put(&saver->body, node->tick);
        if (!node->event->marked) saver->events->write(saver->events->context, &saver->body, node->event);
        node->event->marked = true;
    }
}

static void restore_nodes(const struct saver *saver) {
    for (size_t i = 0; i < saver->count; i++) {
        struct trail *node = saver->nodes[i];
        node->length = node->earlier ? node->earlier->length + 1 : 1;
        node->marked = node->event->marked = false;
    }
}

static void save_watch(const struct saver *saver, struct buffer *out, const struct watch *watch) {
    const int64_t times[] = {watch->checked_at, watch->true_since, watch->quiet_until,
                             watch->window ? watch->window->full_at : 0};
    for (size_t i = 0; i < COUNT_OF(times); i++) wire_put_signed(out, times[i]);
    wire_put(out, watch->has_alerted);
    wire_put(out, watch->suppressed);
    wire_put_text(out, watch->incident);
    wire_put_signed(out, watch->unknown_since);
    wire_put_signed(out, watch->clear_since);
    wire_put_text(out, watch->delayed);
    const bool flags[] = {watch->is_owed, watch->is_delayed_timeout, watch->is_inherited,
                          watch->window && watch->window->was_full, watch->previous != NULL};
    for (size_t i = 0; i < COUNT_OF(flags); i++) wire_put(out, flags[i]);
    if (watch->previous) saver->events->write(saver->events->context, out, watch->previous);
    saver->events->write(saver->events->context, out, watch->latest);
    for (size_t i = 0; watch->window && i < watch->window->entries.count; i++) {
        wire_put(out, window_at(watch->window, i)->counted);
        saver->events->write(saver->events->context, out, window_at(watch->window, i)->event);
    }
}

static void save_key(struct saver *saver, const struct keyed *keyed, struct buffer *out) {
    struct buffer *body = &saver->body;
    size_t queued = keyed_queued(keyed);
    saver->count = body->size = 0;
    if (queued) queue_sort(keyed->queue);
    for (size_t i = 0; i < keyed->count; i++) list_nodes(saver, keyed_partial(keyed, i)->trail);
    for (size_t i = 0; i < queued; i++) list_nodes(saver, keyed->queue->heap.items[i].trail);
    wire_put(body, keyed->tick);
    save_nodes(saver);
    wire_put(body, keyed->count);
    for (size_t i = 0; i < keyed->count; i++) {
        const struct partial *partial = keyed_partial(keyed, i);
        wire_put(body, partial->trail->length);
        wire_put(body, partial->open);
        wire_put(body, (uint64_t)partial->untouched | (uint64_t)partial->silenced << 1 |
                           (uint64_t)partial->only_follows << 2);
    }
    wire_put(body, queued);
    for (size_t i = 0; i < queued; i++) {
        wire_put(body, keyed->queue->heap.items[i].trail->length);
        wire_put_signed(body, keyed->queue->heap.items[i].time);
        wire_put(body, keyed->queue->heap.items[i].at_deadline);
    }
    if (keyed->watch) save_watch(saver, body, keyed->watch);
    restore_nodes(saver);
    wire_put_text(out, (struct text){keyed->key, keyed->key_size});
    wire_put(out, keyed->count + queued);
    wire_put_text(out, buffer_text(body));
}

/* Each key is four dependent cache misses, so those of later keys are started early. */
static void prefetch_ahead(const struct table *keys, size_t at) {
    for (size_t depth = 0; depth < 4; depth++) {
        const struct keyed *keyed =
            keys->slots[(at + (4 - depth) * PREFETCH_DISTANCE) & (keys->capacity - 1)].item;
        if (!keyed || (depth && !keyed->count)) continue;
        const char *address = depth == 0   ? (const char *)keyed
                              : depth == 1 ? (const char *)keyed_partial(keyed, 0)
                              : depth == 2 ? (const char *)keyed_partial(keyed, 0)->trail
                                           : (const char *)keyed_partial(keyed, 0)->trail->event;
        prefetch_lines(address, depth == 3 ? EVENT_BYTES_PREFETCHED : 2 * LINE_BYTES);
    }
}

static void save_sleepers(struct saver *saver, struct matcher *matcher, struct instance *instance,
                          struct buffer *out) {
    struct sleeper_walk walk = {.left = instance->sleepers}, ahead = walk;
    for (size_t i = 0; i < PREFETCH_DISTANCE; i++) dormant_walk(&ahead);
    while (dormant_walk(&walk)) {
        if (dormant_walk(&ahead)) prefetch_lines(ahead.sleeper->event, EVENT_BYTES_PREFETCHED);
        struct keyed *keyed = dormant_copy(matcher, instance, walk.sleeper);
        save_key(saver, keyed, out);
        keyed_free(matcher, keyed);
    }
}

void matcher_save(struct matcher *matcher, const struct event_codec *events, struct buffer *out) {
    struct saver saver = {.events = events};
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        if (instance) dormant_expire(matcher, instance);
        if (!instance || (!instance->keys.count && !instance->sleepers.count)) continue;
        wire_put(out, instance->member.serial);
        wire_put(out, instance->keys.count + instance->sleepers.count);
        save_sleepers(&saver, matcher, instance, out);
        for (size_t i = 0; i < instance->keys.capacity; i++) {
            prefetch_ahead(&instance->keys, i);
            struct keyed *keyed = instance->keys.slots[i].item;
            if (!keyed) continue;
            uint8_t followers = keyed->followers;
            keyed_close_holes(&matcher->work, keyed);
            convoy_disband(&matcher->work, keyed);
            save_key(&saver, keyed, out);
            convoy_regroup(&matcher->work, keyed, followers);
        }
    }
    free(saver.nodes);
    buffer_fini(&saver.body);
}

struct saved_counts matcher_count_saved(struct wire *wire) {
    struct saved_counts counts = {.serial = wire_get(wire)};
    counts.keys = wire_get_count(wire);
    for (size_t i = 0; i < counts.keys && !wire->failed; i++) {
        wire_get_text(wire);
        counts.matches += wire_get(wire);
        wire_get_text(wire);
    }
    return counts;
}

/* ---- Loading. Each node is made as the partial match that it once was. */

struct loader {
    struct matcher *matcher;
    const struct loading *loading;
    const struct rule *rule;
    struct buffer nodes; /* Of partial matches; the first is the empty one. */
    struct table events; /* The first trail of each tick. */
};

static struct partial *node_at(const struct loader *loader, struct wire *wire, uint64_t least) {
    uint64_t number = wire_get(wire);
    size_t size = partial_size(loader->rule);
    return wire_expect(wire, number >= least && number < loader->nodes.size / size)
               ? (struct partial *)(loader->nodes.data + number * size)
               : NULL;
}

/* Each holds a reference to its event, and borrows the bytes that it was saved as. */
struct restored_event {
    struct text saved;
    struct event *event;
};

struct restored_events {
    struct arena *arena;
    struct table by_bytes;
};

/* A new reference, or NULL if the wire fails. */
static struct event *load_event(const struct loader *loader, struct wire *wire) {
    struct restored_events *restored = loader->matcher->restored;
    struct wire after = *wire;
    event_read(&after);
    struct text saved = {wire->rest.data, wire->rest.size - after.rest.size};
    uint64_t hash = hash_bytes(saved.data, saved.size);
    struct restored_event *known = NULL;
    for (size_t at = table_first(&restored->by_bytes, hash);
         (known = table_next(&restored->by_bytes, hash, &at));) {
        if (text_equal(known->saved, saved)) break;
    }
    if (!known) {
        const struct event *packed = loader->loading->events.read(loader->loading->events.context, wire);
        if (!packed) return NULL;
        known = arena_alloc(restored->arena, sizeof *known);
        *known = (struct restored_event){saved, event_copy(&loader->matcher->work.pool, packed)};
        table_add(&restored->by_bytes, hash, known);
    }
    *wire = after;
    known->event->references++;
    return known->event;
}

void matcher_end_loading(struct matcher *matcher) {
    struct restored_events *restored = matcher->restored;
    if (!restored) return;
    for (size_t i = 0; i < restored->by_bytes.capacity; i++) {
        const struct restored_event *known = restored->by_bytes.slots[i].item;
        if (known) event_release(&matcher->work.pool, known->event);
    }
    table_fini(&restored->by_bytes);
    arena_free(restored->arena);
    matcher->restored = NULL;
}

/* In one key, each tick must have an event of its own, even if a record was read twice. Those taken are
 * marked. */
static struct event *load_event_of_tick(const struct loader *loader, struct wire *wire) {
    struct pool *pool = &loader->matcher->work.pool;
    struct event *event = load_event(loader, wire), *taken = event && event->marked ? event : NULL;
    if (taken) event = event_copy(pool, taken);
    if (taken) event_release(pool, taken);
    if (event) event->marked = true;
    return event;
}

static uint64_t hash_of_tick(uint64_t tick) {
    return tick * UINT64_C(0x9E3779B97F4A7C15);
}

static struct trail *load_trail(struct loader *loader, struct wire *wire, const struct partial *from,
                                uint64_t way, uint64_t tick) {
    struct pool *pool = &loader->matcher->work.pool;
    size_t at = table_first(&loader->events, hash_of_tick(tick));
    const struct trail *same_tick = table_next(&loader->events, hash_of_tick(tick), &at);
    struct event *event = same_tick ? same_tick->event : load_event_of_tick(loader, wire);
    if (!event) return NULL;
    struct trail *trail =
        trail_retain(trail_extend(pool, from->trail, from->length + 1, event, tick,
                                  partial_state(loader->rule, from)->ways[way].step, (uint8_t)way));
    if (from->trail) trail_retain(from->trail);
    if (same_tick) return trail;
    event_release(pool, event);
    table_add(&loader->events, hash_of_tick(tick), trail);
    return trail;
}

static void load_node(struct loader *loader, struct wire *wire, uint64_t last_tick) {
    size_t size = partial_size(loader->rule);
    struct partial *node = (struct partial *)buffer_room(&loader->nodes, size);
    const struct partial *from = node_at(loader, wire, 0);
    uint64_t way = wire_get(wire), tick = wire_get(wire);
    if (!from) return;
    const struct state *state = partial_state(loader->rule, from);
    if (!wire_expect(wire, way < state->way_count && state->ways[way].kind < WAY_SILENCE &&
                               tick <= last_tick && tick > (from->trail ? from->trail->tick : 0)))
        return;
    struct trail *trail = load_trail(loader, wire, from, way, tick);
    if (!trail) return;
    memcpy(node, from, size);
    loader->nodes.size += size;
    node->state = state->ways[way].target;
    node->start = from->trail ? from->start : tick;
    node->start_time = from->trail ? from->start_time : trail->event->time;
    node->trail = trail;
    node->length++;
    update_registers(&loader->rule->steps[trail->step], node);
}

static void load_partials(struct loader *loader, struct wire *wire, struct keyed *keyed) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct partial *node = node_at(loader, wire, 1);
        uint64_t open = wire_get(wire), flags = wire_get(wire);
        if (!node) return;
        const struct state *state = partial_state(loader->rule, node);
        bool in_order = !keyed->count || keyed_partial(keyed, keyed->count - 1)->start <= node->start;
        if (!wire_expect(wire,
                         open && in_order && (state->way_count == WAYS_MAX || !(open >> state->way_count))))
            return;
        node->open = open;
        node->untouched = flags & 1;
        node->silenced = flags & 2;
        node->only_follows = (flags & 4) && keyed->count && keyed->instance->is_streak;
        trail_retain(node->trail);
        keyed_append(&loader->matcher->work.pool, keyed, (const char *)node, 1);
        keyed->wants |= keyed->instance->is_streak ? loader->rule->automaton.wants : state->wants;
    }
}

static void load_queue(struct loader *loader, struct wire *wire, struct keyed *keyed) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        const struct partial *node = node_at(loader, wire, 1);
        event_time time = wire_get_signed(wire);
        bool at_deadline = wire_get(wire);
        if (!node || !wire_expect(wire, loader->rule->ir->skip > SKIP_NONE)) break;
        queue_add(
            loader->matcher, keyed,
            (struct outcome){trail_retain(node->trail), node->start, time, at_deadline, false, false, 0});
    }
}

/* The members that format 2 lacks. */
static void load_incident_state(const struct loader *loader, struct wire *wire, struct watch *watch) {
    watch->unknown_since = wire_get_signed(wire);
    watch->clear_since = wire_get_signed(wire);
    memo_keep(&loader->matcher->work.pool, &watch->delayed, wire_get_text(wire));
    watch->is_owed = wire_get(wire);
    watch->is_delayed_timeout = wire_get(wire);
    watch->is_inherited = wire_get(wire);
    if (wire_get(wire) && watch->window) watch->window->was_full = true;
    if (wire_get(wire)) watch->previous = load_event(loader, wire);
    wire_expect(wire, !watch->is_owed || watch->delayed.size || loader->rule->ir->when);
}

static void load_watch(const struct loader *loader, struct wire *wire, struct keyed *keyed) {
    struct workspace *work = &loader->matcher->work;
    struct watch *watch = keyed->watch = watch_new(&work->pool, loader->rule, wire_get_signed(wire));
    watch->true_since = wire_get_signed(wire);
    watch->quiet_until = wire_get_signed(wire);
    event_time full_at = wire_get_signed(wire);
    watch->has_alerted = wire_get(wire);
    watch->suppressed = wire_get(wire);
    memo_keep(&work->pool, &watch->incident, wire_get_text(wire));
    if (loader->loading->format > 2) load_incident_state(loader, wire, watch);
    watch->latest = load_event(loader, wire);
    if (!watch->window) return;
    for (watch->window->full_at = full_at; wire_has_more(wire);) {
        struct window_entry entry = {.counted = wire_get(wire)};
        if (!(entry.event = load_event(loader, wire))) break;
        window_add(&work->pool, watch->window, work->evaluator, loader->rule->running, entry);
        event_release(&work->pool, entry.event);
    }
}

static bool has_parts(struct text key, size_t count) {
    for (uint32_t size = 0; count && key.size >= sizeof size; count--) {
        memcpy(&size, key.data, sizeof size);
        if (le32toh(size) > key.size - sizeof size) return false;
        key_next_part(&key);
    }
    return !count && !key.size;
}

static void load_key(struct loader *loader, struct wire *wire, struct instance *instance, struct text key,
                     uint64_t hash) {
    struct matcher *matcher = loader->matcher;
    struct pool *pool = &matcher->work.pool;
    struct keyed *keyed = keyed_new(&matcher->work, instance, key, hash);
    size_t size = partial_size(loader->rule);
    loader->nodes.size = 0;
    memset(buffer_extend(&loader->nodes, size), 0, size);
    keyed->tick = wire_get(wire);
    wire_expect(wire, !(keyed->tick >> TICK_BITS));
    for (size_t count = wire_get_count(wire); count && wire_expect(wire, loader->rule->ir->pattern); count--)
        load_node(loader, wire, keyed->tick);
    load_partials(loader, wire, keyed);
    load_queue(loader, wire, keyed);
    for (size_t at = size; at < loader->nodes.size; at += size) {
        struct trail *trail = ((struct partial *)(loader->nodes.data + at))->trail;
        trail->event->marked = false;
        trail_release(pool, trail);
    }
    table_clear(&loader->events);
    if (loader->rule->has_watch) load_watch(loader, wire, keyed);
    if (!wire_expect(wire, (keyed->count || (keyed->watch && !keyed->queue)) &&
                               has_parts(key, loader->rule->ir->key_count))) {
        keyed_free(matcher, keyed);
        return;
    }
    store_key(matcher, keyed);
}

void matcher_load(struct matcher *matcher, struct wire *wire, const struct loading *loading) {
    struct loader loader = {.matcher = matcher, .loading = loading};
    if (!matcher->restored) {
        struct arena *arena = arena_new();
        matcher->restored = arena_alloc(arena, sizeof *matcher->restored);
        matcher->restored->arena = arena;
    }
    while (wire_has_more(wire)) {
        struct instance *instance = find_instance(matcher, wire_get(wire));
        size_t count = wire_get_count(wire);
        if (!wire_expect(wire, instance) || !instance) break;
        loader.rule = instance->member.rule;
        /* Keys come in the order of a table. Put into a smaller one, they would pile up in long runs. */
        table_reserve(&instance->keys, instance->keys.count + count);
        for (; count && !wire->failed; count--) {
            struct text key = wire_get_text(wire);
            uint64_t hash = hash_bytes(key.data, key.size);
            wire_get(wire);
            struct wire body = {wire_get_text(wire), false};
            if (loading->owns(loading->context, hash)) load_key(&loader, &body, instance, key, hash);
            wire_expect(wire, !body.failed);
        }
    }
    buffer_fini(&loader.nodes);
    table_fini(&loader.events);
}
