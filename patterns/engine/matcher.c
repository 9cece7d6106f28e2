/* Takes events and deadlines to their keys. */
#include "patterns/engine/matcher.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "patterns/engine/engine.h"

static void free_level(void *item) {
    struct level *level = item;
    timers_fini(&level->deadlines);
    g_ptr_array_unref(level->waiting);
    free(level);
}

static void report_loss(void *self, void *key, enum overload cause, size_t count) {
    const struct matcher *matcher = self;
    matcher->options.on_eviction(matcher->options.context,
                                 &(struct eviction){key_rule(key), key_name(key), cause == OVERLOAD_WORK,
                                                    count, *evaluator_present(matcher->work.evaluator)});
}

struct matcher *matcher_new(const struct matcher_options *options) {
    struct matcher *matcher = alloc_bytes(sizeof *matcher);
    *matcher = (struct matcher){.options = *options,
                                .work = {.evaluator = options->evaluator, .tracer = options->tracer},
                                .levels = g_ptr_array_new_with_free_func(free_level),
                                .versions = g_ptr_array_new(),
                                .retiring = g_ptr_array_new()};
    matcher->events = (struct stored_events){&matcher->work, &matcher->options.events, options->read_event};
    matcher->entries = entries_new(options->storage, options->bytes_max / 6);
    matcher->runner = runner_new(&matcher->work, options->fast_paths, report_unless_forbidden, matcher);
    if (options->on_eviction)
        runner_set_limits(matcher->runner,
                          (struct run_limits){options->runs_max, options->work, report_loss});
    matcher->store = keys_new(&(struct store_options){&matcher->options, &matcher->events, matcher->runner,
                                                      matcher->entries, matcher->versions, matcher->levels});
    struct pool *tables = keys_table_pool(matcher->store);
    matcher->late_guards = late_guards_new(&matcher->events, matcher->entries, tables, options->fast_paths);
    matcher->retentions[0] = late_guards_recent(matcher->late_guards);
    matcher->retentions[1] = late_guards_retention(matcher->late_guards);
    matcher->retentions[2] = retention_new(&absence_type, &matcher->events, matcher->entries, tables);
    matcher->reporter = (struct reporter){
        &matcher->work, matcher->store, &matcher->options, matcher->retentions[2], {0}, {0}};
    return matcher;
}

void matcher_free(struct matcher *matcher) {
    if (!matcher) return;
    if (matcher->options.storage)
        fast_path_add_uses(matcher->options.fast_paths, "keys_in_memory",
                           matcher->options.bytes_max ? matcher->steps : 0);
    late_guards_free(matcher->late_guards);
    retention_free(matcher->reporter.absences);
    buffer_fini(&matcher->reporter.receipt);
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        for (size_t i = 0; version && i < SPACE_COUNT; i++) space_fini(&version->spaces[i]);
        if (version) keys_clear(matcher->store, version);
        free(version);
    }
    entries_free(matcher->entries);
    keys_free(matcher->store);
    runner_free(matcher->runner);
    buffer_fini(&matcher->reporter.memo);
    g_ptr_array_unref(matcher->levels);
    g_ptr_array_unref(matcher->versions);
    g_ptr_array_unref(matcher->retiring);
    pool_fini(&matcher->work.pool);
    free(matcher);
}

/* Reading the clock costs as much as most work does, so one piece of work stands for many. */
enum { SAMPLE_PERIOD = 61 };

static event_time begin_sample(struct matcher *matcher) {
    if (!matcher->options.clock || matcher->until_sample--) return 0;
    matcher->until_sample = SAMPLE_PERIOD - 1;
    return clock_steady(matcher->options.clock) - matcher->timed_apart;
}

static void end_sample(const struct matcher *matcher, struct version *version, event_time began) {
    if (!began) return;
    version->cost +=
        (uint64_t)(clock_steady(matcher->options.clock) - matcher->timed_apart - began) * SAMPLE_PERIOD;
}

/* One event can cost metered runs as much as a million others, so they are always timed, and not sampled. */
static event_time begin_timing(const struct matcher *matcher, const struct key_state *key) {
    return matcher->options.clock && runs_are_metered(key_runs(key)) ? clock_steady(matcher->options.clock)
                                                                     : 0;
}

static void end_timing(struct matcher *matcher, const struct key_state *key, event_time began) {
    if (!began) return;
    event_time taken = clock_steady(matcher->options.clock) - began;
    key->version->cost += (uint64_t)taken;
    matcher->timed_apart += taken;
}

/* ---- Deadlines. */

/* Points the evaluator at the key's clock, as of its level's time. */
static void read_clock(struct evaluator *evaluator, const struct key_state *key, event_time time) {
    evaluator->now = key_time(key, time);
    evaluator->delivered = key_is_behind(key) ? time : TIME_MIN;
}

static void end_instant(struct matcher *matcher, struct level *level) {
    for (guint i = 0; i < level->waiting->len; i++) {
        struct key_state *key = level->waiting->pdata[i];
        if (!key) continue;
        read_clock(matcher->work.evaluator, key, level->instant);
        monitor_end_instant(&matcher->reporter, key);
        put_or_delete(matcher, key);
    }
    g_ptr_array_set_size(level->waiting, 0);
    level->instant = TIME_MAX;
    matcher->work.evaluator->delivered = TIME_MIN;
}

void expire_key(struct matcher *matcher, struct key_state *key, bool may_get_events) {
    if (key->monitor) monitor_expire(&matcher->reporter, key, may_get_events);
    if (!key->version->has_pattern) return;
    event_time began = begin_timing(matcher, key);
    runs_expire(matcher->runner, key_runs(key), matcher->work.evaluator->now, key);
    end_timing(matcher, key, began);
}

static void pass_deadline(struct matcher *matcher, struct timer_entry first, bool may_get_events) {
    struct key_state *key = (struct key_state *)first.timer; /* The timer is its first member. */
    struct version *version = key->version;
    keys_prefetch_deadlines(matcher->store, key);
    event_time began = begin_sample(matcher);
    keys_load_successor(matcher->store, key);
    read_clock(matcher->work.evaluator, key, first.due);
    expire_key(matcher, key, may_get_events);
    put_or_delete(matcher, key);
    matcher->work.evaluator->delivered = TIME_MIN;
    end_sample(matcher, version, began);
    count_step(matcher);
}

void matcher_approach(struct matcher *matcher, uint32_t level_number, event_time time) {
    struct level *level = matcher->levels->pdata[level_number];
    level->reached = time_max(level->reached, time);
    for (;;) {
        struct timer_entry first = timers_first(&level->deadlines);
        if (level->cold_due < first.due && level->cold_due <= time) {
            keys_load_due(matcher->store, level);
        } else if (level->instant < time_min(first.due, time)) {
            end_instant(matcher, level);
        } else if (first.due <= time && first.timer) {
            pass_deadline(matcher, first, first.due == time);
        } else {
            return;
        }
    }
}

void matcher_advance(struct matcher *matcher, uint32_t level_number, event_time time) {
    struct level *level = matcher->levels->pdata[level_number];
    matcher_approach(matcher, level_number, time);
    if (level->waiting->len) end_instant(matcher, level);
    runner_collect(matcher->runner);
}

void matcher_forget(struct matcher *matcher, event_time time) {
    for (size_t i = 0; i < RETENTIONS; i++) retention_expire(matcher->retentions[i], time);
}

event_time matcher_earliest_deadline(const struct matcher *matcher, uint32_t level) {
    const struct level *own = matcher->levels->pdata[level];
    return time_min(timers_first(&own->deadlines).due, own->cold_due);
}

event_time matcher_earliest_waiting(const struct matcher *matcher) {
    return runner_earliest_queued(matcher->runner);
}

/* ---- Events. */

/* Timers are not put back: one that fires early finds nothing to do, and is set again. With no gaps, a new
 * run never expires before the older ones. */
static void bring_timer_forward(struct key_state *key, event_time gap_deadline) {
    const struct run_plan *plan = &key->version->plan;
    struct timers *deadlines = &key->version->level->deadlines;
    if (!plan->has_gaps && !key->monitor) {
        if (!timer_is_set(&key->deadline))
            timers_set_after(deadlines, &key->deadline, runs_start_time(key_runs(key)), plan->within);
        return;
    }
    event_time due = plan->has_gaps ? gap_deadline : runs_deadline(key_runs(key));
    if (key->monitor) due = time_min(due, monitor_deadline(key));
    if (due < timers_due(deadlines, &key->deadline)) timers_set(deadlines, &key->deadline, due);
}

bool feed_key(struct matcher *matcher, struct key_state *key, uint64_t gates, bool is_real) {
    const struct version *version = key->version;
    if (version->has_monitor) monitor_feed(&matcher->reporter, key, is_real);
    event_time began = begin_timing(matcher, key);
    event_time gap_deadline =
        version->has_pattern ? runs_feed(matcher->runner, key_runs(key), gates, key) : TIME_MAX;
    end_timing(matcher, key, began);
    if (!survives(matcher, key)) return false;
    if (key_is_behind(key) || runs_are_overloaded(key_runs(key))) {
        key_set_timer(key, TIME_MAX);
    } else {
        bring_timer_forward(key, gap_deadline);
    }
    keys_put(matcher->store, key);
    return key->run_count;
}

/* A guard that has ended the last of a key's runs has found the match that it belongs to, and is not kept. */
static void feed_version(struct matcher *matcher, struct version *version, const struct routed_key *routed,
                         uint64_t gates) {
    struct text name = {routed->text, routed->size};
    struct key_state *key = keys_get(matcher->store, version, name, routed->hash, gates);
    if (key && key_is_behind(key) && is_visible(&matcher->work, version, true))
        key = catch_up(matcher, key, matcher->work.event->time);
    bool is_wanted = gates & gates_wanted(version, key);
    if (!(is_wanted || gates & version->plan.guard_gates) || !is_visible(&matcher->work, version, true)) {
        if (key && !key->is_in_table) keys_put(matcher->store, key);
        return;
    }
    bool has_ended_all = false;
    if (!is_wanted) {
        if (key && !key->is_in_table) keys_put(matcher->store, key);
    } else if (key) {
        has_ended_all = runs_count(key_runs(key));
        has_ended_all &= !feed_key(matcher, key, gates, true);
    } else if (!keys_put_start(matcher->store, version, routed)) {
        feed_key(matcher, keys_make(matcher->store, version, name, routed->hash), gates, true);
    }
    if (version->has_guards && !has_ended_all) keep_if_guard(matcher, version, name, gates);
}

/* NULL if the member has gone, or is on another level. */
static inline struct version *version_of(const struct matcher *matcher, uint32_t level,
                                         const struct route *route) {
    struct version *version =
        route->slot < matcher->versions->len ? matcher->versions->pdata[route->slot] : NULL;
    return version && version->member.serial == route->serial && version->member.level == level ? version
                                                                                                : NULL;
}

static void count_event(const struct matcher *matcher, uint32_t level, const struct routed_key *key) {
    for (const struct route *route = routes_of(key); route < routes_of(key) + key->route_count; route++) {
        struct version *version = version_of(matcher, level, route);
        if (!version) continue;
        version->events++;
        for (uint64_t gates = route->gates; gates; gates &= gates - 1)
            version->passed[__builtin_ctzll(gates)]++;
    }
}

static void feed_routes(struct matcher *matcher, uint32_t level, const struct routed_key *key) {
    for (size_t first = 0; first < key->route_count; first += 64) {
        const struct route *routes = routes_of(key) + first;
        struct route_picks picks =
            keys_pick_routes(matcher->store, key->hash, routes, MIN(64, key->route_count - first));
        for (uint64_t left = picks.may_start | picks.may_exist; left; left &= left - 1) {
            const struct route *route = &routes[__builtin_ctzll(left)];
            struct version *version = version_of(matcher, level, route);
            if (!version) continue;
            event_time began = begin_sample(matcher);
            bool only_starts = !(picks.may_exist & left & -left) && version->has_compact_starts &&
                               !version->has_filter &&
                               (!version->has_guards || route->gates & version->plan.start_gates) &&
                               is_visible(&matcher->work, version, true);
            if (!only_starts || !keys_put_start(matcher->store, version, key))
                feed_version(matcher, version, key, route->gates);
            end_sample(matcher, version, began);
        }
    }
}

static void feed_late_routes(struct matcher *matcher, uint32_t level, const struct routed_key *key,
                             event_time delivered) {
    for (const struct route *route = routes_of(key); route < routes_of(key) + key->route_count; route++) {
        struct version *version = version_of(matcher, level, route);
        matcher->work.evaluator->delivered = delivered;
        if (version) feed_late(matcher, version, key, route->gates);
    }
    matcher->work.evaluator->now = delivered;
    matcher->work.evaluator->delivered = TIME_MIN;
}

size_t matcher_prefetch(struct matcher *matcher, const struct routed_key *const *keys, size_t count) {
    return keys_prefetch(matcher->store, keys, count);
}

void matcher_feed(struct matcher *matcher, uint32_t level, const struct event *event, event_time delivered,
                  const struct routed_key *const *keys, size_t count) {
    matcher_approach(matcher, level, delivered);
    workspace_begin(&matcher->work, event);
    for (size_t i = 0; i < count; i++) {
        if (matcher->options.clock) count_event(matcher, level, keys[i]);
        if (event->time < delivered) {
            feed_late_routes(matcher, level, keys[i], delivered);
        } else {
            feed_routes(matcher, level, keys[i]);
        }
    }
    workspace_end(&matcher->work);
    keys_sweep(matcher->store);
    count_step(matcher);
}

void matcher_expect(struct matcher *matcher, const struct member *member, const struct event *event,
                    struct text name) {
    struct version *version = matcher->versions->pdata[member->slot];
    uint64_t hash = hash_bytes(name.data, name.size);
    bool is_known = keys_get(matcher->store, version, name, hash, 0);
    workspace_begin(&matcher->work, event);
    if (!is_known && gates_wanted(version, NULL) && is_visible(&matcher->work, version, false))
        feed_key(matcher, keys_make(matcher->store, version, name, hash),
                 GATE_OPEN | version->plan.start_gates, false);
    workspace_end(&matcher->work);
    count_step(matcher);
}
