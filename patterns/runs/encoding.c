/* A key's runs as bytes. They name no state or address: a trail is kept as the ways that it took and its
 * events, and all else is worked out again from the rule.
 *
 *     | tick | extras | log | nodes | runs | queued matches |      each list begins with its length
 *     extras:  | debt | or | cause of the overload | its end |, if a bit above those of the tick says so
 *     log:     | awaited steps | gaps, if the rule has any | ( flags | bits | event )... |, likewise; its
 * last entry has the tick node:    | the node that it extends, or 0 | way | tick | event, unless an earlier
 * node has that tick | run:     | node | open ways | flags | match:   | node | time | at a deadline |
 *
 * Nodes are numbered from 1, and each comes after the one that it extends. Runs that a shared loop implies
 * are written as if they were in the list. Those of a lazy loop are written as they are, since catching them
 * all up would take n² nodes. Runs that have taken all their events are a valid lazy loop too, so a rule that
 * can have one is always decoded as one. */
#include "base/containers/table.h"
#include "patterns/runs/lazy_runs.h"
#include "patterns/runs/skip.h"
#include "patterns/runs/transition.h"

enum { FLAG_UNTOUCHED = 1, FLAG_SILENCED = 2, FLAG_PLACEHOLDER = 4 };

enum { EXTRA_DEBT = 1, EXTRA_OVERLOAD = 2, EXTRA_LOG = 4 };

/* No two numbers have the same hash, so a table needs no other key. */
static uint64_t hash_number(uint64_t number) {
    number *= UINT64_C(0x9E3779B97F4A7C15);
    return number ^ number >> 32;
}

static void *find_number(const struct table *table, uint64_t number) {
    return table_next(table, hash_number(number), &(size_t){table_first(table, hash_number(number))});
}

struct node {
    const struct trail *trail;
    size_t earlier;
    bool is_implied; /* `trail` is only the node of the first run that has its event. */
};

struct encoder {
    struct buffer *nodes, *rest;
    size_t count;
    struct table numbers, ticks; /* Node numbers by address, and the ticks whose events have been written. */
};

/* Lists the trail's nodes that are new, and returns its number. */
static size_t number_of(struct encoder *encoder, const struct trail *trail) {
    size_t fresh = 0, known = 0;
    for (const struct trail *node = trail; node; node = node->earlier, fresh++) {
        if (node->references > 1 &&
            (known = GPOINTER_TO_SIZE(find_number(&encoder->numbers, (uintptr_t)node))))
            break;
    }
    if (!fresh) return known;
    struct node *nodes = buffer_extend(encoder->nodes, fresh * sizeof *nodes);
    for (size_t i = fresh; i--; trail = trail->earlier) {
        nodes[i] = (struct node){trail, i ? encoder->count + i : known, false};
        /* A node with one reference cannot be reached again. */
        if (trail->references > 1)
            table_add(&encoder->numbers, hash_number((uintptr_t)trail),
                      GSIZE_TO_POINTER(encoder->count + i + 1));
    }
    return encoder->count += fresh;
}

static void put_three(struct buffer *out, uint64_t first, uint64_t second, uint64_t third) {
    wire_put(out, first);
    wire_put(out, second);
    wire_put(out, third);
}

/* The first run's nodes have been listed, and each but its first starts an implied run. */
static void put_implied_runs(struct encoder *encoder, const struct runs *runs) {
    const struct state *states = runs->plan->rule->automaton.states;
    for (size_t start = 1; start <= runs->implied; start++) {
        const struct state *state = states;
        for (size_t i = start; i <= runs->implied; i++, encoder->count++) {
            struct node node = {((const struct node *)encoder->nodes->data)[i].trail,
                                i > start ? encoder->count : 0, true};
            buffer_add(encoder->nodes, &node, sizeof node);
            state = &states[state->ways->target];
        }
        put_three(encoder->rest, encoder->count, state_all_ways(state), FLAG_UNTOUCHED);
    }
}

static void put_nodes(struct encoder *encoder, const struct event_codec *events, struct buffer *out) {
    wire_put(out, encoder->count);
    for (size_t i = 0; i < encoder->count; i++) {
        const struct node *node = (const struct node *)encoder->nodes->data + i;
        const struct trail *trail = node->trail;
        put_three(out, node->earlier, trail->way, trail->tick);
        if (node->is_implied || find_number(&encoder->ticks, trail->tick)) continue;
        events->write(events->context, out, trail->event);
        if (trail->event->references > 1 && i + 1 < encoder->count)
            table_add(&encoder->ticks, hash_number(trail->tick), trail->event);
    }
}

static void put_tick_and_extras(const struct runs *runs, struct buffer *out) {
    uint64_t extras = runs->overload ? EXTRA_OVERLOAD : runs->debt ? EXTRA_DEBT : 0;
    uint64_t tick = runs->log ? runs->log->first_tick + log_length(runs->log) - 1 : runs->tick;
    wire_put(out, tick | (extras | (runs->log ? EXTRA_LOG : 0)) << TICK_BITS);
    if (extras & EXTRA_DEBT) wire_put(out, runs->debt);
    if (extras & EXTRA_OVERLOAD) wire_put(out, runs->overload);
    if (extras & EXTRA_OVERLOAD) wire_put_signed(out, runs->overloaded_until);
}

static void put_log(const struct runs *runs, const struct event_codec *events, struct buffer *out) {
    const struct event_log *log = runs->log;
    wire_put(out, log->awaited);
    if (runs->plan->has_gaps) {
        wire_put_signed(out, log->next_gap_end);
        wire_put_signed(out, log->latest);
        wire_put(out, log->absence_tick);
        wire_put(out, log->trimmed_length);
    }
    wire_put(out, log_length(log));
    for (size_t i = 0; i < log_length(log); i++) {
        const struct log_entry *entry = log_at(log, i);
        wire_put(out, entry->bits >> ENTRY_FIRST_FLAG);
        wire_put(out, entry->bits << ENTRY_FLAG_COUNT >> ENTRY_FLAG_COUNT);
        events->write(events->context, out, entry->event);
    }
}

void runs_encode(struct runner *runner, const struct runs *runs, const struct event_codec *events,
                 struct buffer *out) {
    struct encoder encoder = {.nodes = &runner->nodes, .rest = &runner->made};
    encoder.nodes->size = encoder.rest->size = 0;
    wire_put(encoder.rest, list_live(runs) + runs->implied);
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = run_at(runs, i);
        uint64_t flags = run->untouched * FLAG_UNTOUCHED | run->silenced * FLAG_SILENCED |
                         run->is_placeholder * FLAG_PLACEHOLDER;
        if (run->trail) put_three(encoder.rest, number_of(&encoder, run->trail), run->open, flags);
    }
    put_implied_runs(&encoder, runs);
    wire_put(encoder.rest, runs_queued(runs));
    for (GTreeNode *node = queue_first(runs); node; node = g_tree_node_next(node)) {
        const struct outcome *match = g_tree_node_key(node);
        wire_put(encoder.rest, number_of(&encoder, match->trail));
        wire_put_signed(encoder.rest, match->time);
        wire_put(encoder.rest, match->at_deadline);
    }
    put_tick_and_extras(runs, out);
    if (runs->log) put_log(runs, events, out);
    put_nodes(&encoder, events, out);
    buffer_add_text(out, buffer_text(encoder.rest));
    table_fini(&encoder.numbers);
    table_fini(&encoder.ticks);
}

void runs_encode_start(const struct run_plan *plan, const struct event *event,
                       const struct event_codec *events, struct buffer *out) {
    wire_put(out, 1); /* The tick. */
    wire_put(out, 1); /* One node. */
    put_three(out, 0, 0, 1);
    events->write(events->context, out, event);
    wire_put(out, 1); /* One run. */
    put_three(out, 1, plan->opening.open, FLAG_UNTOUCHED);
    wire_put(out, 0); /* No queued match. */
}

/* ---- Decoding. Each node is made as the run that it once was. */

struct decoding {
    struct runner *runner;
    struct runs *runs;
    const struct rule *rule;
    struct wire *wire;
    const struct event_loader *loader;
    struct buffer *nodes; /* Of runs; the first is the empty one. */
    struct table events;  /* By tick. */
};

static struct run *get_node(const struct decoding *decoding, uint64_t least) {
    uint64_t number = wire_get(decoding->wire);
    size_t size = decoding->runs->plan->run_size;
    return wire_expect(decoding->wire, number >= least && number < decoding->nodes->size / size)
               ? (struct run *)(decoding->nodes->data + number * size)
               : NULL;
}

/* Returns a new reference. Skipping tells a key's events apart by address, so each tick gets an event of its
 * own, even if a record was read twice. Those that a tick has are marked. */
static struct event *load_own_event(const struct decoding *decoding) {
    struct pool *pool = &decoding->runner->work->pool;
    struct event *loaded = decoding->loader->load(decoding->loader->context, decoding->wire);
    if (!loaded) return NULL;
    struct event *event = loaded->marked ? event_copy(pool, loaded) : loaded;
    if (event != loaded) event_release(pool, loaded);
    event->marked = true;
    return event;
}

/* Returns a new reference. */
static struct event *event_of_tick(struct decoding *decoding, uint64_t tick, bool is_last) {
    struct event *event = find_number(&decoding->events, tick);
    if (event) {
        event->references++;
        return event;
    }
    event = load_own_event(decoding);
    if (event && !is_last) table_add(&decoding->events, hash_number(tick), event);
    return event;
}

static void decode_node(struct decoding *decoding, bool is_last) {
    struct pool *pool = &decoding->runner->work->pool;
    size_t size = decoding->runs->plan->run_size;
    struct run *node = (struct run *)buffer_room(decoding->nodes, size);
    const struct run *from = get_node(decoding, 0);
    uint64_t way = wire_get(decoding->wire), tick = wire_get(decoding->wire);
    if (!from) return;
    const struct state *state = run_state(decoding->rule, from);
    if (!wire_expect(decoding->wire, way < state->way_count && state->ways[way].kind < WAY_SILENCE &&
                                         tick <= decoding->runs->tick &&
                                         tick > (from->trail ? from->trail->tick : 0)))
        return;
    struct event *event = event_of_tick(decoding, tick, is_last);
    if (!event) return;
    memcpy(node, from, size);
    decoding->nodes->size += size;
    node->trail = trail_retain(
        trail_extend(pool, from->trail, ++node->length, event, tick, state->ways[way].step, (uint8_t)way));
    event_release(pool, event);
    if (from->trail) trail_retain(from->trail);
    node->state = state->ways[way].target;
    node->start = from->trail ? from->start : tick;
    node->start_time = from->trail ? from->start_time : event->time;
    update_registers(&decoding->rule->steps[node->trail->step], node);
}

static void decode_run(const struct decoding *decoding) {
    struct runs *runs = decoding->runs;
    const struct automaton *automaton = &decoding->rule->automaton;
    struct run *node = get_node(decoding, 1);
    uint64_t open = wire_get(decoding->wire), flags = wire_get(decoding->wire);
    if (!node) return;
    const struct state *state = run_state(decoding->rule, node);
    bool in_order = !runs->count || run_at(runs, runs->count - 1)->start <= node->start;
    if (!wire_expect(decoding->wire, open && in_order && !runs->overload && !runs->log &&
                                         (state->way_count == WAYS_MAX || !(open >> state->way_count))))
        return;
    if (automaton->has_lazy_loop) runs->loop_form = LOOP_LAZY;
    node->open = open;
    node->untouched = flags & FLAG_UNTOUCHED;
    node->silenced = flags & FLAG_SILENCED;
    node->is_placeholder = (flags & FLAG_PLACEHOLDER) && runs->count && runs->loop_form == LOOP_LAZY;
    trail_retain(node->trail);
    list_append(&decoding->runner->work->pool, runs, (const char *)node, 1);
    runs->wants |= runs->loop_form == LOOP_LAZY ? automaton->wants : state->wants;
}

static void decode_match(const struct decoding *decoding) {
    const struct run *node = get_node(decoding, 1);
    event_time time = wire_get_signed(decoding->wire);
    bool at_deadline = wire_get(decoding->wire);
    if (node &&
        wire_expect(decoding->wire, runs_count(decoding->runs) && decoding->rule->ir->skip > SKIP_NONE))
        queue_add(decoding->runner, decoding->runs,
                  (struct outcome){node->trail, node->start, time, at_deadline, false, false, 0});
}

/* True if a log follows. */
static bool get_tick_and_extras(struct runs *runs, struct wire *wire) {
    uint64_t word = wire_get(wire), extras = word >> TICK_BITS;
    runs->tick = word ^ extras << TICK_BITS;
    if (!wire_expect(wire, extras == EXTRA_OVERLOAD || !(extras & ~(uint64_t)(EXTRA_DEBT | EXTRA_LOG))))
        return false;
    if (extras & EXTRA_DEBT) runs->debt = wire_get(wire);
    if (extras != EXTRA_OVERLOAD) return extras & EXTRA_LOG;
    uint64_t cause = wire_get(wire);
    if (!wire_expect(wire, cause == OVERLOAD_RUNS || cause == OVERLOAD_WORK)) return false;
    runs->overload = cause == OVERLOAD_RUNS ? OVERLOAD_RUNS : OVERLOAD_WORK;
    runs->overloaded_until = wire_get_signed(wire);
    return false;
}

static void decode_entry(const struct decoding *decoding, struct event_log *log) {
    uint64_t flags = wire_get(decoding->wire), bits = wire_get(decoding->wire);
    if (!wire_expect(decoding->wire, !(flags >> ENTRY_FLAG_COUNT) && !(bits >> 2 * log->step_count) &&
                                         (log_length(log) || flags << ENTRY_FIRST_FLAG & ENTRY_STARTS)))
        return;
    struct event *event = load_own_event(decoding);
    if (!event) return;
    log_append(&decoding->runner->work->pool, log, event, flags << ENTRY_FIRST_FLAG | bits);
    event_release(&decoding->runner->work->pool, event);
}

static void decode_log(const struct decoding *decoding) {
    const struct search_plan *plan = decoding->rule->search;
    struct runs *runs = decoding->runs;
    struct wire *wire = decoding->wire;
    if (!wire_expect(wire, plan) || !plan) return;
    struct event_log *log = runs->log = log_new(&decoding->runner->work->pool, plan->step_count, 0);
    log->awaited = wire_get(wire);
    if (runs->plan->has_gaps) {
        log->next_gap_end = wire_get_signed(wire);
        log->latest = wire_get_signed(wire);
        log->absence_tick = wire_get(wire);
        log->trimmed_length = wire_get(wire);
    }
    size_t length = wire_get_count(wire);
    wire_expect(wire, !(log->awaited >> plan->step_count) && length && length <= runs->tick);
    log->first_tick = runs->tick + 1 - length;
    while (log_length(log) < length && !wire->failed) decode_entry(decoding, log);
    for (size_t i = 0; i < log_length(log); i++) log_at(log, i)->event->marked = false;
    runs->wants = decoding->rule->automaton.wants;
    if (wire->failed) lazy_runs_drop(decoding->runner, runs);
}

void runs_decode(struct runner *runner, struct runs *runs, struct wire *wire,
                 const struct event_loader *events) {
    struct decoding decoding = {runner, runs, runs->plan->rule, wire, events, &runner->made, {0}};
    size_t size = runs->plan->run_size;
    if (get_tick_and_extras(runs, wire)) decode_log(&decoding);
    decoding.nodes->size = 0;
    memset(buffer_extend(decoding.nodes, size), 0, size);
    for (size_t count = wire_get_count(wire); count && wire_expect(wire, decoding.rule->ir->pattern); count--)
        decode_node(&decoding, count == 1);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) decode_run(&decoding);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) decode_match(&decoding);
    for (size_t at = size; at < decoding.nodes->size; at += size) {
        struct trail *trail = ((struct run *)(decoding.nodes->data + at))->trail;
        trail->event->marked = false;
        trail_release(&runner->work->pool, trail);
    }
    table_fini(&decoding.events);
}
