/* A key as the value of its entry. It needs nothing of any other key, and writing it changes nothing.
 *
 *     | runs | pending | has an incident | is behind | its clock, if any | its runs | its monitor, if any |
 */
#include <endian.h>

#include "patterns/engine/keys_layout.h"
#include "patterns/engine/monitor.h"
#include "patterns/route/key.h"

static void put_header(struct buffer *out, struct key_header header) {
    wire_put(out, header.run_count);
    wire_put(out, header.pending);
    wire_put(out, header.has_incident);
    wire_put(out, header.is_behind);
}

struct key_header key_header_read(struct wire *wire) {
    struct key_header header = {.run_count = wire_get(wire)};
    header.pending = wire_get(wire);
    header.has_incident = wire_get(wire);
    header.is_behind = wire_get(wire);
    return header;
}

uint64_t key_count_pending(const struct key_state *key) {
    return runs_count_with_deadline(key_runs(key)) + (key->monitor && monitor_is_pending(key->monitor));
}

struct text key_state_encode(struct key_store *store, const struct key_state *key) {
    struct buffer *out = &store->encoded;
    out->size = 0;
    put_header(out, (struct key_header){key->run_count, key_count_pending(key), key->has_incident,
                                        key_is_behind(key)});
    wire_put(out, key->clock != NULL);
    if (key->clock) wire_put_signed(out, key->clock->own);
    if (key->clock) wire_put_signed(out, key->clock->level);
    runs_encode(store->runner, key_runs(key), store->events->codec, out);
    if (key->monitor) monitor_encode(key->monitor, store->events->codec, out);
    return buffer_text(out);
}

/* Its version counts it as a start, and so not as a run. */
struct text start_encode(struct key_store *store, const struct version *version, const struct event *event) {
    store->encoded.size = 0;
    put_header(&store->encoded, (struct key_header){0});
    wire_put(&store->encoded, false);
    runs_encode_start(&version->plan, event, store->events->codec, &store->encoded);
    return buffer_text(&store->encoded);
}

struct loader {
    const struct stored_events *events;
    const struct rule *rule;
};

static struct event *load_event(void *context, struct wire *wire) {
    const struct loader *loader = context;
    return stored_event_load(loader->events, loader->rule, wire);
}

static bool has_parts(struct text name, size_t count) {
    for (uint32_t size = 0; count && name.size >= sizeof size; count--) {
        memcpy(&size, name.data, sizeof size);
        if (le32toh(size) > name.size - sizeof size) return false;
        key_next_part(&name);
    }
    return !count && !name.size;
}

/* Filling a window points the evaluator at its events. */
bool key_state_decode(struct key_store *store, struct key_state *key, struct wire *wire,
                      const struct stored_events *events, unsigned format) {
    const struct event_loader loader = {load_event, &(struct loader){events, key_rule(key)}};
    const struct event *evaluated = store->work->evaluator->event;
    if (format > 2 && wire_get(wire)) {
        struct key_clock clock = {.own = wire_get_signed(wire)};
        clock.level = wire_get_signed(wire);
        if (wire_expect(wire, clock.own > TIME_MIN && clock.own <= clock.level))
            key_set_clock(&store->work->pool, key, clock);
    }
    runs_decode(store->runner, key_runs(key), wire, &loader);
    if (key->version->has_monitor)
        key->monitor = monitor_decode(store->work, key_rule(key), wire, &loader, format);
    store->work->evaluator->event = evaluated;
    return wire_expect(wire, has_parts(key_name(key), key_rule(key)->ir->key_count));
}
