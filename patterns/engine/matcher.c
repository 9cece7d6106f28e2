/* Takes events and deadlines to their keys. */
#include "patterns/engine/matcher.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/containers/hash.h"
#include "patterns/engine/keyed.h"
#include "patterns/engine/saved.h"

struct matcher *matcher_new(struct evaluator *evaluator, struct fast_paths *fast_paths,
                            match_handler *handler, void *context) {
    struct matcher *matcher = alloc_bytes(sizeof *matcher);
    *matcher = (struct matcher){.work = {.evaluator = evaluator, .handler = handler, .context = context},
                                .fast_paths = fast_paths,
                                .limits = {SIZE_MAX, SIZE_MAX, NULL}};
    dormitory_grow(matcher);
    return matcher;
}

void matcher_limit(struct matcher *matcher, struct matcher_limits limits) {
    matcher->limits = limits;
}

void matcher_complete_with(struct matcher *matcher,
                           const struct event *(*complete)(void *context, const struct event *event)) {
    matcher->work.complete = complete;
}

void matcher_free(struct matcher *matcher) {
    if (!matcher) return;
    matcher->work.handler = NULL;
    matcher_enlist(matcher, &(struct active_rules){0});
    buffer_fini(&matcher->work.memo);
    for (size_t i = 0; i < matcher->level_count; i++) {
        timers_fini(&matcher->levels[i].deadlines);
        free(matcher->levels[i].waiting);
    }
    matcher_end_loading(matcher);
    timers_fini(&matcher->waiting);
    free(matcher->levels);
    free(matcher->dormitory.buckets);
    free(matcher->instances);
    free(matcher->callers);
    free(matcher->retiring);
    buffer_fini(&matcher->work.made);
    free(matcher->work.completed.items);
    free(matcher->work.timed_out.items);
    free(matcher->work.blank);
    free(matcher->work.called);
    pool_fini(&matcher->work.pool);
    pool_fini(&matcher->shelves);
    free(matcher);
}

/* Reports what an event or a deadline has brought about. False if the key is left with nothing pending. */
static inline bool conclude(struct matcher *matcher, struct keyed *keyed) {
    struct workspace *work = &matcher->work;
    if (work->completed.count || work->timed_out.count || keyed->queue) report_outcomes(work, keyed);
    if (keyed_live(keyed) > matcher->limits.partials) shed_key(matcher, keyed, SHED_PARTIALS);
    keyed_recount(keyed);
    return keyed->count > 0 || (keyed->watch && watch_is_needed(keyed));
}

static void add_key(struct matcher *matcher, struct keyed *keyed) {
    count_awake(matcher, keyed->instance, keyed->hash, 1);
    table_add(&keyed->instance->keys, keyed->hash, keyed);
}

void remove_key(struct matcher *matcher, struct keyed *keyed) {
    count_awake(matcher, keyed->instance, keyed->hash, -1);
    table_remove(&keyed->instance->keys, keyed->hash, keyed);
    keyed_free(matcher, keyed);
}

/* Reading the clock costs as much as most work does, so one piece of work stands for many. */
enum { SAMPLE_PERIOD = 61 };

static event_time begin_sample(struct matcher *matcher) {
    if (!matcher->clock || matcher->until_sample--) return 0;
    matcher->until_sample = SAMPLE_PERIOD - 1;
    return clock_steady(matcher->clock);
}

static void end_sample(const struct matcher *matcher, const struct instance *instance, event_time began) {
    if (began) instance->measures->cost += (uint64_t)(clock_steady(matcher->clock) - began) * SAMPLE_PERIOD;
}

static void rearm_or_remove(struct matcher *matcher, struct timers *deadlines, struct keyed *keyed) {
    if (conclude(matcher, keyed)) {
        timers_set(deadlines, &keyed->deadline, keyed_deadline(keyed));
    } else {
        remove_key(matcher, keyed);
    }
}

static void end_instant(struct matcher *matcher, struct level *level) {
    matcher->work.evaluator->now = level->instant;
    for (size_t i = 0; i < level->waiting_count; i++) {
        struct keyed *keyed = level->waiting[i];
        if (!keyed) continue;
        watch_end_instant(&matcher->work, keyed);
        rearm_or_remove(matcher, &level->deadlines, keyed);
    }
    level->waiting_count = 0;
    level->instant = TIME_MAX;
}

static void pass_deadline(struct matcher *matcher, struct timers *deadlines, struct timer_entry first,
                          bool may_get_events) {
    struct keyed *keyed = (struct keyed *)first.timer; /* The timer is its first member. */
    const struct instance *instance = keyed->instance;
    event_time began = begin_sample(matcher);
    prefetch_deadlines(deadlines, first.timer);
    matcher->work.evaluator->now = first.due;
    if (keyed->watch) watch_expire(&matcher->work, keyed, may_get_events);
    expire_ways(&matcher->work, keyed, first.due);
    rearm_or_remove(matcher, deadlines, keyed);
    end_sample(matcher, instance, began);
}

static void pass_deadlines(struct matcher *matcher, struct level *level, event_time time) {
    level->reached = time_max(level->reached, time);
    for (;;) {
        struct timer_entry first = timers_first(&level->deadlines);
        if (level->instant < time_min(first.due, time)) {
            end_instant(matcher, level);
        } else if (first.due <= time && first.timer) {
            pass_deadline(matcher, &level->deadlines, first, first.due == time);
        } else {
            return;
        }
    }
}

void matcher_approach(struct matcher *matcher, uint32_t level, event_time time) {
    pass_deadlines(matcher, &matcher->levels[level], time);
}

void matcher_advance(struct matcher *matcher, uint32_t level, event_time time) {
    pass_deadlines(matcher, &matcher->levels[level], time);
    if (matcher->levels[level].waiting_count) end_instant(matcher, &matcher->levels[level]);
    release_discarded(&matcher->work);
}

struct keyed *find_key(const struct instance *instance, struct text key, uint64_t hash) {
    struct keyed *keyed = NULL;
    for (size_t at = table_first(&instance->keys, hash); (keyed = table_next(&instance->keys, hash, &at));) {
        if (text_equal((struct text){keyed->key, keyed->key_size}, key)) break;
    }
    return keyed;
}

/* What the router had to leave open. */
static bool is_visible(struct evaluator *evaluator, struct instance *instance, bool is_real) {
    if (!values_is_on(evaluator->values, &instance->is_on, evaluator->now + !is_real)) return false;
    if (!instance->has_filter || !is_real) return true;
    bool passes = evaluate_condition(evaluator, instance->member.rule->filter_rest);
    evaluator_forget(evaluator);
    return passes;
}

/* Timers are not put back: one that fires early finds nothing to do, and is set again. With no gaps, a new
 * partial match never expires before the older ones. */
static void arm(struct matcher *matcher, struct keyed *keyed, event_time gap_deadline) {
    const struct instance *instance = keyed->instance;
    struct timers *deadlines = deadlines_of(matcher, instance);
    if (!instance->has_gaps && !keyed->watch) {
        if (!timer_is_set(&keyed->deadline))
            timers_set_after(deadlines, &keyed->deadline, keyed_partial(keyed, 0)->start_time,
                             instance->within);
        return;
    }
    event_time due = !instance->has_gaps ? keyed_deadline(keyed)
                     : keyed->watch      ? time_min(gap_deadline, watch_deadline(keyed))
                                         : gap_deadline;
    if (due < timers_due(deadlines, &keyed->deadline)) timers_set(deadlines, &keyed->deadline, due);
}

void store_key(struct matcher *matcher, struct keyed *keyed) {
    add_key(matcher, keyed);
    keyed_recount(keyed);
    timers_set(deadlines_of(matcher, keyed->instance), &keyed->deadline, keyed_deadline(keyed));
}

void revisit_key(struct matcher *matcher, struct keyed *keyed) {
    keyed_recount(keyed);
    event_time due = keyed_deadline(keyed);
    if (!keyed->count && !watch_is_needed(keyed))
        due = time_min(due, time_add(matcher->work.evaluator->now, 1));
    timers_set(deadlines_of(matcher, keyed->instance), &keyed->deadline, due);
}

static void feed_key(struct matcher *matcher, struct keyed *keyed, bool is_stored, uint64_t gates,
                     bool is_real) {
    struct workspace *work = &matcher->work;
    struct instance *instance = keyed->instance;
    if (instance->has_watch && !is_stored)
        keyed->watch = watch_new(&work->pool, instance->member.rule, work->event->time);
    if (instance->has_watch) watch_meet(work, keyed, is_real);
    event_time gap_deadline = instance->has_pattern ? meet_event(work, keyed, gates) : TIME_MAX;
    if (conclude(matcher, keyed)) {
        if (!is_stored) add_key(matcher, keyed);
        arm(matcher, keyed, gap_deadline);
    } else if (is_stored) {
        remove_key(matcher, keyed);
    } else {
        keyed_free(matcher, keyed);
    }
}

/* A dormant start counts as what it takes once it is woken. */
static size_t bytes_held(const struct matcher *matcher) {
    return bytes_of_keys(&matcher->work) +
           matcher->dormitory.count *
               (sizeof(struct keyed) + sizeof(struct partial) + sizeof(struct trail) + DORMANT_KEY_BYTES);
}

/* The gates that matter to a key of which the instance has nothing. */
static uint64_t wants_of_new(const struct instance *instance) {
    return instance->has_watch && !instance->member.retiring ? GATE_OPEN : instance->starters;
}

/* Shedding has to wake every dormant start, so none is made near the limit. */
static bool has_room_for_sleepers(const struct matcher *matcher) {
    return bytes_held(matcher) <= matcher->limits.bytes / 2;
}

static void feed_rule(struct matcher *matcher, struct instance *instance, const struct routed_key *key,
                      uint64_t gates) {
    struct text text = {key->text, key->size};
    struct workspace *work = &matcher->work;
    struct sleeper *sleeper =
        gates & instance->wakers ? dormant_find(matcher, instance, text, key->hash) : NULL;
    struct keyed *stored =
        !sleeper && may_have_key(matcher, instance, key->hash) ? find_key(instance, text, key->hash) : NULL;
    uint64_t wants = !stored               ? wants_of_new(instance)
                     : instance->has_watch ? GATE_OPEN
                                           : instance->starters | stored->wants;
    if (!sleeper && !(gates & wants)) return;
    work->evaluator->event = work->event;
    if (!is_visible(work->evaluator, instance, true)) return;
    if (stored || sleeper) {
        feed_key(matcher, stored ? stored : dormant_wake(matcher, instance, sleeper), stored, gates, true);
    } else if (!instance->wakers || !has_room_for_sleepers(matcher) || is_traced(work, instance, text) ||
               !dormant_add(matcher, instance, key)) {
        feed_key(matcher, keyed_new(work, instance, text, key->hash), false, gates, true);
    }
}

static void count_event(const struct matcher *matcher, uint32_t level, const struct routed_key *key) {
    for (const struct route *route = routes_of(key); route < routes_of(key) + key->route_count; route++) {
        const struct instance *instance = instance_of(matcher, route);
        if (!instance || instance->member.level != level) continue;
        instance->measures->events++;
        for (uint64_t gates = route->gates; gates; gates &= gates - 1)
            instance->measures->passed[gate_number(instance->member.rule, gates & -gates)]++;
    }
}

/* A bit for each route: whether the event passes a gate that calls for its rule, and whether that rule may
 * have something of the key. */
struct picks {
    uint64_t may_start, may_go_on;
};

static inline struct picks pick_routes(const struct matcher *matcher, const struct routed_key *key,
                                       const struct route *routes, size_t count) {
    const struct bucket_of_beds *bucket = dormitory_bucket(&matcher->dormitory, key->hash);
    struct picks picks = {0};
    for (size_t i = count; i--;) {
        uint32_t slot = routes[i].slot;
        uint64_t callers = slot < matcher->slot_count ? matcher->callers[slot] : 0;
        picks.may_start = picks.may_start << 1 | ((routes[i].gates & callers) != 0);
        picks.may_go_on = picks.may_go_on << 1 | ((bucket->awake[awake_index(key->hash, slot)] != 0) |
                                                  has_tag(bucket, bed_tag(key->hash, slot)));
    }
    return picks;
}

/* For an event that passes a first step's gate, where the rule has nothing of the key. False if that takes
 * more than a dormant start. Only a rule whose starts can be dormant has a row. */
static inline bool start_dormant(struct matcher *matcher, struct instance *instance,
                                 const struct routed_key *key) {
    const struct evaluator *evaluator = matcher->work.evaluator;
    return instance->sleepers.row && !instance->has_filter && !matcher->work.tracer &&
           has_room_for_sleepers(matcher) &&
           values_is_on(evaluator->values, &instance->is_on, evaluator->now) &&
           dormant_add(matcher, instance, key);
}

/* Which routes matter cannot be predicted, so they are picked with no jump, up to 64 at a time. */
static void feed_rules(struct matcher *matcher, uint32_t level, const struct routed_key *key) {
    for (size_t first = 0; first < key->route_count; first += 64) {
        const struct route *routes = routes_of(key) + first;
        struct picks picks = pick_routes(matcher, key, routes, MIN(64, key->route_count - first));
        for (uint64_t left = picks.may_start | picks.may_go_on; left; left &= left - 1) {
            const struct route *route = &routes[__builtin_ctzll(left)];
            bool may_go_on = picks.may_go_on >> __builtin_ctzll(left) & 1;
            struct instance *instance = instance_of(matcher, route);
            if (!instance || instance->member.level != level) continue;
            event_time began = begin_sample(matcher);
            if (may_go_on || !start_dormant(matcher, instance, key))
                feed_rule(matcher, instance, key, route->gates);
            end_sample(matcher, instance, began);
        }
    }
}

void matcher_feed(struct matcher *matcher, uint32_t level, const struct event *event,
                  const struct routed_key *const *keys, size_t count) {
    struct workspace *work = &matcher->work;
    pass_deadlines(matcher, &matcher->levels[level], event->time);
    work->event = work->evaluator->event = event;
    work->evaluator->now = event->time;
    work->feedings++;
    for (size_t i = 0; i < count; i++) {
        if (matcher->clock) count_event(matcher, level, keys[i]);
        feed_rules(matcher, level, keys[i]);
    }
    if (work->copy) event_release(&work->pool, work->copy);
    work->event = work->copy = NULL;
    dormant_sweep(matcher);
    if (bytes_held(matcher) > matcher->limits.bytes) shed_for_memory(matcher);
}

void matcher_expect(struct matcher *matcher, const struct member *member, const struct event *event,
                    struct text key) {
    struct workspace *work = &matcher->work;
    struct instance *instance = matcher->instances[member->slot];
    uint64_t hash = hash_bytes(key.data, key.size);
    if (find_key(instance, key, hash)) return;
    work->event = work->evaluator->event = event;
    work->evaluator->now = event->time;
    work->feedings++;
    if (wants_of_new(instance) && is_visible(work->evaluator, instance, false))
        feed_key(matcher, keyed_new(work, instance, key, hash), false, GATE_OPEN | instance->starters, false);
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
        if (!rule || rule->variable != tracer->rule || !rule->ir->pattern) continue;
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
        earliest = time_min(earliest, timers_first(&matcher->levels[i].deadlines).due);
    return earliest;
}

event_time matcher_earliest_waiting(const struct matcher *matcher) {
    return timers_first(&matcher->waiting).due;
}

uint64_t matcher_finish(struct matcher *matcher, uint32_t level, event_time time) {
    uint64_t pending = 0;
    matcher->work.evaluator->now = time;
    for (size_t slot = 0; slot < matcher->slot_count; slot++) {
        struct instance *instance = matcher->instances[slot];
        if (!instance || instance->member.level != level) continue;
        pending += dormant_clear(matcher, instance);
        for (size_t i = 0; i < instance->keys.capacity; i++) {
            struct keyed *keyed = instance->keys.slots[i].item;
            if (!keyed) continue;
            keyed_close_holes(&matcher->work, keyed);
            convoy_disband(&matcher->work, keyed);
            for (size_t j = 0; j < keyed->count; j++)
                pending += partial_deadline(keyed_rule(keyed), keyed_partial(keyed, j)) != TIME_MAX;
            pending += keyed->watch && (keyed->watch->is_owed ||
                                        (keyed->watch->true_since != TIME_MAX && !keyed->watch->has_alerted));
            keyed_drop(&matcher->work, keyed, keyed->count);
            if (keyed->queue) report_outcomes(&matcher->work, keyed);
            if (keyed->watch) memo_keep(&matcher->work.pool, &keyed->watch->incident, (struct text){0});
        }
        instance_clear(matcher, instance, REASON_DELETED, true);
    }
    return pending;
}
