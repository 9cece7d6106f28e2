/* Takes events and deadlines to their keys. */
#include "patterns/match/matcher.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "patterns/live/values.h"
#include "patterns/match/keyed.h"

enum { PREFETCHED_BYTES_MAX = 1024, PREFETCHED_TRAILS_MAX = 16 };

struct matcher *matcher_new(struct evaluator *evaluator, match_handler *handler, void *context) {
    struct matcher *matcher = alloc_bytes(sizeof *matcher);
    *matcher = (struct matcher){.work = {.evaluator = evaluator, .handler = handler, .context = context},
                                .limits = {SIZE_MAX, SIZE_MAX, NULL}};
    return matcher;
}

void matcher_limit(struct matcher *matcher, struct matcher_limits limits) {
    matcher->limits = limits;
}

void matcher_free(struct matcher *matcher) {
    if (!matcher) return;
    matcher->work.handler = NULL;
    matcher_enlist(matcher, &(struct roster){0});
    buffer_fini(&matcher->work.memo);
    for (size_t i = 0; i < matcher->level_count; i++) timers_fini(&matcher->deadlines[i]);
    timers_fini(&matcher->waiting);
    free(matcher->deadlines);
    free(matcher->instances);
    free(matcher->retiring);
    buffer_fini(&matcher->work.made);
    free(matcher->work.completed.items);
    free(matcher->work.timed_out.items);
    free(matcher->work.blank);
    pool_fini(&matcher->work.pool);
    free(matcher);
}

static event_time earliest_of(const struct outcomes *queue) {
    event_time earliest = TIME_MAX;
    for (size_t i = 0; queue && i < queue->count; i++) earliest = time_min(earliest, queue->items[i].time);
    return earliest;
}

/* Reports what an event or a deadline has brought about. False if the key is left with nothing pending. */
static bool conclude(struct matcher *matcher, struct keyed *keyed) {
    struct workspace *work = &matcher->work;
    if (work->completed.count || work->timed_out.count || keyed->queue) {
        bool released = report_outcomes(work, keyed);
        if (released || !keyed->waiting.place)
            timers_set(&matcher->waiting, &keyed->waiting, earliest_of(keyed->queue));
    }
    if (keyed->count > matcher->limits.partials) shed_key(matcher, keyed, SHED_PARTIALS);
    return keyed->count > 0 || (keyed->watch && watch_is_needed(keyed));
}

void remove_key(struct matcher *matcher, struct keyed *keyed) {
    timers_set(&matcher->deadlines[keyed->instance->member.level], &keyed->deadline, TIME_MAX);
    table_remove(&keyed->instance->keys, keyed->hash, keyed);
    keyed_free(&matcher->work.pool, keyed);
}

void matcher_advance(struct matcher *matcher, uint32_t level, event_time time) {
    struct timers *deadlines = &matcher->deadlines[level];
    while (deadlines->count && deadlines->heap[0].due <= time) {
        struct keyed *keyed = (struct keyed *)deadlines->heap[0].timer; /* The timer is its first member. */
        matcher->work.evaluator->now = deadlines->heap[0].due;
        matcher->work.is_at_deadline = true;
        if (keyed->watch) watch_expire(&matcher->work, keyed);
        expire_ways(&matcher->work, keyed, deadlines->heap[0].due);
        if (conclude(matcher, keyed)) {
            timers_set(deadlines, &keyed->deadline, keyed_deadline(keyed));
        } else {
            remove_key(matcher, keyed);
        }
    }
}

struct keyed *find_key(const struct instance *instance, struct text key, uint64_t hash) {
    struct keyed *keyed = NULL;
    for (size_t at = table_first(&instance->keys, hash); (keyed = table_next(&instance->keys, hash, &at));) {
        if (text_equal((struct text){keyed->key, keyed->key_size}, key)) break;
    }
    return keyed;
}

/* What the router had to leave open. */
static bool is_visible(struct evaluator *evaluator, const struct rule *rule, bool is_real) {
    if (!values_read(evaluator->values, rule->variable, evaluator->now + !is_real).integer) return false;
    if (!rule->filter_rest || !is_real) return true;
    bool passes = evaluate_condition(evaluator, rule->filter_rest);
    evaluator_forget(evaluator);
    return passes;
}

static void feed_rule(struct matcher *matcher, struct instance *instance, const struct route *route,
                      struct text key, bool is_real) {
    const struct rule *rule = instance->member.rule;
    struct workspace *work = &matcher->work;
    struct keyed *stored = find_key(instance, key, route->key_hash);
    bool is_watched = rule->has_watch && (stored || !instance->member.retiring);
    work->evaluator->event = work->event;
    if (!(is_watched || route->gates & (instance->starters | (stored ? stored->wants : 0))) ||
        !is_visible(work->evaluator, rule, is_real))
        return;

    struct keyed *keyed = stored ? stored : keyed_new(&work->pool, instance, key, route->key_hash);
    if (is_watched && !stored) keyed->watch = watch_new(&work->pool, rule, work->event->time);
    if (is_watched) watch_meet(work, keyed, is_real);
    event_time deadline = rule->syntax->pattern ? meet_event(work, keyed, route->gates) : TIME_MAX;
    struct timers *deadlines = &matcher->deadlines[instance->member.level];
    if (conclude(matcher, keyed)) {
        if (!stored) table_add(&instance->keys, route->key_hash, keyed);
        if (is_watched) deadline = time_min(deadline, watch_deadline(keyed));
        /* Timers are not put back: one that fires early finds nothing to do, and is set again. With no gaps,
         * a new partial match never expires before the older ones. */
        if (keyed->deadline.place && ((!rule->automaton.has_gaps && !is_watched) ||
                                      deadline >= deadlines->heap[keyed->deadline.place - 1].due))
            return;
        timers_set(deadlines, &keyed->deadline, deadline);
    } else if (stored) {
        remove_key(matcher, keyed);
    } else {
        keyed_free(&matcher->work.pool, keyed);
    }
}

void matcher_feed(struct matcher *matcher, uint32_t level, const struct event *event,
                  const struct routes *routes) {
    struct workspace *work = &matcher->work;
    matcher_advance(matcher, level, event->time);
    work->event = work->evaluator->event = event;
    work->evaluator->now = event->time;
    work->is_at_deadline = false;
    for (const struct route *route = routes->items; route < routes->items + routes->count; route++) {
        struct instance *instance =
            route->slot < matcher->slot_count ? matcher->instances[route->slot] : NULL;
        if (!instance || instance->member.serial != route->serial || instance->member.level != level)
            continue;
        feed_rule(matcher, instance, route,
                  (struct text){routes->keys.data + route->key_offset, route->key_size}, true);
    }
    if (work->copy) event_release(&work->pool, work->copy);
    work->event = work->copy = NULL;
    if (work->pool.bytes_taken > matcher->limits.bytes) shed_for_memory(matcher);
}

static void prefetch_lines(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes && at < PREFETCHED_BYTES_MAX; at += 64)
        __builtin_prefetch((const char *)start + at);
}

void matcher_prefetch(const struct matcher *matcher, const struct route *const *routes, size_t count) {
    const struct table *tables[PREFETCHED_MAX];
    const struct keyed *keys[PREFETCHED_MAX];
    size_t found = 0;
    INVARIANT(count <= PREFETCHED_MAX);
    for (size_t i = 0; i < count; i++) {
        const struct instance *instance =
            routes[i]->slot < matcher->slot_count ? matcher->instances[routes[i]->slot] : NULL;
        tables[i] = instance && instance->keys.count ? &instance->keys : NULL;
        if (tables[i]) __builtin_prefetch(&tables[i]->slots[table_first(tables[i], routes[i]->key_hash)]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!tables[i] || !(keys[found] = table_next(tables[i], routes[i]->key_hash,
                                                     &(size_t){table_first(tables[i], routes[i]->key_hash)})))
            continue;
        prefetch_lines(keys[found++], sizeof(struct keyed) + 32);
    }
    for (size_t i = 0; i < found; i++) {
        if (keys[i]->count)
            prefetch_lines(keyed_partial(keys[i], 0), keys[i]->count * partial_size(keyed_rule(keys[i])));
    }
    for (size_t i = 0; i < found; i++) {
        for (size_t j = 0; j < keys[i]->count && j < PREFETCHED_TRAILS_MAX; j++)
            __builtin_prefetch(keyed_partial(keys[i], j)->trail);
    }
    for (size_t i = 0; i < found; i++) {
        for (size_t j = 0; j < keys[i]->count && j < PREFETCHED_TRAILS_MAX; j++) {
            const struct trail *trail = keyed_partial(keys[i], j)->trail;
            __builtin_prefetch(&trail->event->size);
            __builtin_prefetch(trail->earlier);
        }
    }
}

void matcher_expect(struct matcher *matcher, const struct member *member, const struct event *event,
                    struct text key) {
    struct workspace *work = &matcher->work;
    struct instance *instance = matcher->instances[member->slot];
    struct route route = {.gates = GATE_OPEN | instance->starters,
                          .key_hash = hash_bytes(key.data, key.size)};
    if (find_key(instance, key, route.key_hash)) return;
    work->event = event;
    work->evaluator->now = event->time;
    feed_rule(matcher, instance, &route, key, false);
    if (work->copy) event_release(&work->pool, work->copy);
    work->event = work->copy = NULL;
}

void matcher_trace(struct matcher *matcher, const struct tracer *tracer) {
    matcher->work.tracer = tracer;
}

static void inspect_ways(const struct matcher *matcher, const struct rule *rule,
                         const struct partial *partial) {
    const struct tracer *tracer = matcher->work.tracer;
    const struct state *state = partial_state(rule, partial);
    struct evaluator *evaluator = matcher->work.evaluator;
    evaluator->trail = partial->trail;
    evaluator->registers = partial->registers;
    for (uint32_t i = 0; i < state->way_count; i++) {
        if ((partial->open >> i & 1) && state->ways[i].kind < WAY_SILENCE)
            tracer->handle(tracer->context, rule, evaluator, TRACE_WAITING, partial->trail,
                           state->ways[i].step);
    }
}

void matcher_inspect(struct matcher *matcher) {
    const struct tracer *tracer = matcher->work.tracer;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        const struct instance *instance = matcher->instances[slot];
        const struct rule *rule = instance ? instance->member.rule : NULL;
        if (!rule || rule->variable != tracer->rule || !rule->syntax->pattern) continue;
        const struct keyed *keyed =
            find_key(instance, tracer->key, hash_bytes(tracer->key.data, tracer->key.size));
        matcher->work.evaluator->window = keyed && keyed->watch ? keyed->watch->window : NULL;
        for (size_t i = 0; keyed && i < keyed->count; i++)
            inspect_ways(matcher, rule, keyed_partial(keyed, i));
        struct partial *blank = alloc_zeroed(1, partial_size(rule));
        blank->open = UINT64_MAX;
        if (!instance->member.retiring) inspect_ways(matcher, rule, blank);
        free(blank);
    }
}

event_time matcher_earliest_deadline(const struct matcher *matcher) {
    event_time earliest = TIME_MAX;
    for (size_t i = 0; i < matcher->level_count; i++)
        earliest = time_min(earliest, timers_earliest(&matcher->deadlines[i]));
    return earliest;
}

event_time matcher_earliest_waiting(const struct matcher *matcher) {
    return timers_earliest(&matcher->waiting);
}

uint64_t matcher_finish(struct matcher *matcher, uint32_t level, event_time time) {
    uint64_t pending = 0;
    matcher->work.evaluator->now = time;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        if (!instance || instance->member.level != level) continue;
        for (size_t i = 0; i < instance->keys.capacity; i++) {
            struct keyed *keyed = instance->keys.slots[i].item;
            if (!keyed) continue;
            for (size_t j = 0; j < keyed->count; j++)
                pending += partial_deadline(keyed_rule(keyed), keyed_partial(keyed, j)) != TIME_MAX;
            pending += keyed->watch && keyed->watch->true_since != TIME_MAX && !keyed->watch->has_alerted;
            keyed_drop(&matcher->work.pool, keyed, keyed->count);
            if (keyed->queue) report_outcomes(&matcher->work, keyed);
            if (keyed->watch) watch_keep_incident(&matcher->work.pool, keyed->watch, (struct text){0});
        }
        instance_clear(matcher, instance);
    }
    return pending;
}
