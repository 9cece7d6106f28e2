/* For each member that has keys: its serial, their number, and for each key
 *
 *     | name | number of runs and queued matches | size of its state | state |
 *
 * A key's state is its clock if it has one, its runs (patterns/runs/encoding.c), and then its monitor if the
 * rule has one. It needs nothing of any other key, and writing it changes nothing. */
#include "patterns/engine/saved.h"

#include <endian.h>

#include "base/containers/hash.h"
#include "base/memory/arena.h"
#include "patterns/engine/engine.h"
#include "patterns/route/key.h"

struct saver {
    struct runner *runner;
    const struct version *version;
    const struct event_codec *events;
    struct buffer state, *out;
};

static void put_entry(struct saver *saver, struct text name, size_t matches) {
    wire_put_text(saver->out, name);
    wire_put(saver->out, matches);
    wire_put_text(saver->out, buffer_text(&saver->state));
    saver->state.size = 0;
}

static void save_key(struct saver *saver, const struct key_state *key) {
    wire_put(&saver->state, key->clock != NULL);
    if (key->clock) wire_put_signed(&saver->state, key->clock->own);
    if (key->clock) wire_put_signed(&saver->state, key->clock->level);
    runs_encode(saver->runner, key_runs(key), saver->events, &saver->state);
    if (key->monitor) monitor_encode(key->monitor, saver->events, &saver->state);
    put_entry(saver, key_name(key), runs_count(key_runs(key)) + runs_queued(key_runs(key)));
}

static void save_start(void *context, struct text name, const struct event *event) {
    struct saver *saver = context;
    wire_put(&saver->state, false);
    runs_encode_start(&saver->version->plan, event, saver->events, &saver->state);
    put_entry(saver, name, 1);
}

/* Each key is a chain of cache misses, so the chains of a group are fetched side by side. */
static void save_keys(struct saver *saver) {
    const struct key_state *group[32];
    for (size_t at = 0, count = 1; count;) {
        for (count = 0; count < COUNT_OF(group) && (group[count] = keys_next(saver->version, &at)); count++)
            prefetch_lines(group[count], 3 * LINE_BYTES);
        for (unsigned depth = 1; depth <= 3; depth++) {
            for (size_t i = 0; i < count; i++) runs_prefetch_oldest(key_runs(group[i]), depth);
        }
        for (size_t i = 0; i < count; i++) save_key(saver, group[i]);
    }
}

void matcher_save(struct matcher *matcher, const struct event_codec *events, struct buffer *out) {
    struct saver saver = {.runner = matcher->runner, .events = events, .out = out};
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        size_t count = version ? version->keys.count + keys_count_starts(matcher->store, version) : 0;
        if (!count) continue;
        saver.version = version;
        wire_put(out, version->member.serial);
        wire_put(out, count);
        keys_visit_starts(version, save_start, &saver);
        save_keys(&saver);
    }
    buffer_fini(&saver.state);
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

/* ---- Loading. */

/* Each holds a reference to its event, and borrows the bytes that it was saved as. */
struct restored_event {
    struct text saved;
    struct event *event;
};

struct loader {
    struct matcher *matcher;
    const struct loading *loading;
};

static struct event *load_event(void *context, struct wire *wire) {
    const struct loader *loader = context;
    struct matcher *matcher = loader->matcher;
    struct wire after = *wire;
    event_read(&after);
    struct text saved = {wire->rest.data, wire->rest.size - after.rest.size};
    uint64_t hash = hash_bytes(saved.data, saved.size);
    struct restored_event *known = NULL;
    for (size_t at = table_first(&matcher->restored, hash);
         (known = table_next(&matcher->restored, hash, &at));) {
        if (text_equal(known->saved, saved)) break;
    }
    if (!known) {
        const struct event *packed = loader->loading->events.read(loader->loading->events.context, wire);
        if (!packed) return NULL;
        known = arena_alloc(matcher->restored_arena, sizeof *known);
        *known = (struct restored_event){saved, event_copy(&matcher->work.pool, packed)};
        table_add(&matcher->restored, hash, known);
    }
    *wire = after;
    known->event->references++;
    return known->event;
}

void matcher_end_loading(struct matcher *matcher) {
    for (size_t i = 0; i < matcher->restored.capacity; i++) {
        const struct restored_event *known = matcher->restored.slots[i].item;
        if (known) event_release(&matcher->work.pool, known->event);
    }
    table_fini(&matcher->restored);
    arena_free(g_steal_pointer(&matcher->restored_arena));
}

static bool has_parts(struct text name, size_t count) {
    for (uint32_t size = 0; count && name.size >= sizeof size; count--) {
        memcpy(&size, name.data, sizeof size);
        if (le32toh(size) > name.size - sizeof size) return false;
        key_next_part(&name);
    }
    return !count && !name.size;
}

static void load_key(struct loader *loader, struct wire *wire, struct key_state *key) {
    struct matcher *matcher = loader->matcher;
    const struct event_loader events = {load_event, loader};
    if (loader->loading->format > 2 && wire_get(wire)) {
        struct key_clock clock = {.own = wire_get_signed(wire)};
        clock.level = wire_get_signed(wire);
        if (wire_expect(wire, clock.own > TIME_MIN && clock.own <= clock.level))
            key_set_clock(&matcher->work.pool, key, clock);
    }
    runs_decode(matcher->runner, key_runs(key), wire, &events);
    if (key->version->has_monitor)
        key->monitor = monitor_decode(&matcher->work, key_rule(key), wire, &events, loader->loading->format);
    bool is_sound =
        (key->monitor || runs_count(key_runs(key))) && has_parts(key_name(key), key_rule(key)->ir->key_count);
    (wire_expect(wire, is_sound) ? keys_put : keys_delete)(matcher->store, key);
}

void matcher_load(struct matcher *matcher, struct wire *wire, const struct loading *loading) {
    struct loader loader = {matcher, loading};
    if (!matcher->restored_arena) matcher->restored_arena = arena_new();
    while (wire_has_more(wire)) {
        struct version *version = version_by_serial(matcher, wire_get(wire));
        size_t count = wire_get_count(wire);
        if (!wire_expect(wire, version) || !version) break;
        keys_reserve(version, count);
        for (; count && !wire->failed; count--) {
            struct text name = wire_get_text(wire);
            uint64_t hash = hash_bytes(name.data, name.size);
            wire_get(wire);
            struct wire state = {wire_get_text(wire), false};
            if (loading->owns(loading->context, hash))
                load_key(&loader, &state, keys_make(matcher->store, version, name, hash));
            wire_expect(wire, !state.failed);
        }
    }
}

/* ---- Absences, the oldest first:
 *
 *     | serial | key | time | delivered | incident | superseded | receipt | length | ( way | event )... | */

void matcher_save_absences(const struct matcher *matcher, const struct event_codec *events,
                           struct buffer *out) {
    GPtrArray *nodes = g_ptr_array_new();
    const struct absence *oldest = absences_oldest(matcher->reporter.absences);
    for (const GList *link = oldest ? &oldest->link : NULL; link; link = link->next) {
        const struct absence *absence = link->data;
        wire_put(out, absence->version->member.serial);
        wire_put_text(out, absence->key);
        wire_put_signed(out, absence->time);
        wire_put_signed(out, absence->delivered);
        wire_put(out, absence->incident);
        wire_put(out, absence->is_superseded);
        wire_put_text(out, absence->receipt);
        wire_put(out, absence->trail->length);
        for (struct trail *trail = absence->trail; trail; trail = trail->earlier)
            g_ptr_array_add(nodes, trail);
        while (nodes->len) {
            const struct trail *trail = g_ptr_array_steal_index_fast(nodes, nodes->len - 1);
            wire_put(out, trail->way);
            events->write(events->context, out, trail->event);
        }
    }
    g_ptr_array_unref(nodes);
}

/* Returns a reference, or NULL. */
static struct trail *load_trail(struct loader *loader, struct wire *wire, const struct rule *rule,
                                size_t length) {
    struct pool *pool = &loader->matcher->work.pool;
    const struct state *state = rule->automaton.states;
    struct trail *trail = NULL;
    for (uint32_t i = 1; i <= length; i++) {
        uint64_t way = wire_get(wire);
        struct event *event =
            wire_expect(wire, state && way < state->way_count && state->ways[way].kind < WAY_SILENCE)
                ? load_event(loader, wire)
                : NULL;
        if (!event || !state) break;
        trail = trail_retain(trail_extend(pool, trail, i, event, i, state->ways[way].step, (uint8_t)way));
        event_release(pool, event);
        state = &rule->automaton.states[state->ways[way].target];
    }
    return trail;
}

void matcher_load_absences(struct matcher *matcher, struct wire *wire, const struct loading *loading) {
    struct loader loader = {matcher, loading};
    if (!matcher->restored_arena) matcher->restored_arena = arena_new();
    for (struct version *version = NULL; wire_has_more(wire);) {
        uint64_t serial = wire_get(wire);
        if (!version || version->member.serial != serial) version = version_by_serial(matcher, serial);
        if (!wire_expect(wire, version && version->plan.guard_gates) || !version) break;
        struct absence absence = {.version = version, .key = wire_get_text(wire)};
        absence.time = wire_get_signed(wire);
        absence.delivered = wire_get_signed(wire);
        absence.incident = wire_get(wire);
        absence.is_superseded = wire_get(wire);
        absence.receipt = wire_get_text(wire);
        absence.trail = load_trail(&loader, wire, version->member.rule, wire_get_count(wire));
        if (wire_expect(wire, absence.trail && has_parts(absence.key, version->member.rule->ir->key_count)) &&
            absence.trail && loading->owns(loading->context, hash_bytes(absence.key.data, absence.key.size)))
            absences_add(matcher->reporter.absences, absence);
        trail_release(&matcher->work.pool, absence.trail);
    }
}

/* ---- Late guards, the oldest first:
 *
 *     | serial | key | delivered | passes the gate of each step, and then of `unless`... | event | */

static uint64_t gate_at(const struct rule *rule, size_t index) {
    return index < rule->ir->step_count ? rule->steps[index].where.gate : rule->unless.gate;
}

void matcher_save_late_guards(const struct matcher *matcher, const struct event_codec *events,
                              struct buffer *out) {
    const struct late_guard *oldest = late_guards_oldest(matcher->late_guards);
    for (const GList *link = oldest ? &oldest->link : NULL; link; link = link->next) {
        const struct late_guard *guard = link->data;
        wire_put(out, guard->version->member.serial);
        wire_put_text(out, guard->key);
        wire_put_signed(out, guard->delivered);
        for (size_t i = 0; i <= guard->version->member.rule->ir->step_count; i++)
            wire_put(out, (guard->gates & gate_at(guard->version->member.rule, i)) != 0);
        events->write(events->context, out, guard->event);
    }
}

void matcher_load_late_guards(struct matcher *matcher, struct wire *wire, const struct loading *loading) {
    struct loader loader = {matcher, loading};
    if (!matcher->restored_arena) matcher->restored_arena = arena_new();
    for (const struct version *version = NULL; wire_has_more(wire);) {
        uint64_t serial = wire_get(wire);
        if (!version || version->member.serial != serial) version = version_by_serial(matcher, serial);
        if (!wire_expect(wire, version && version->plan.guard_gates) || !version) break;
        struct late_guard guard = {.version = version, .key = wire_get_text(wire)};
        guard.delivered = wire_get_signed(wire);
        for (size_t i = 0; i <= version->member.rule->ir->step_count; i++)
            guard.gates |= wire_get(wire) ? gate_at(version->member.rule, i) : 0;
        if (!(guard.event = load_event(&loader, wire))) break;
        if (loading->owns(loading->context, hash_bytes(guard.key.data, guard.key.size)))
            late_guards_add(matcher->late_guards, guard);
        event_release(&matcher->work.pool, guard.event);
    }
}
