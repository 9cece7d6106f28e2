/* Checks a key's `when` and `resolve when` as events and time change its window.
 *
 * A key whose window loses events at some time is not checked until all the events of that time have entered
 * it. So a steady rate is never seen between one event's leaving and the next one's entering. */
#include "patterns/engine/monitor_state.h"
#include "patterns/eval/aggregate.h"

static const event_time RESOLVE_AFTER = DAY;
/* How long an idle key is kept for prev(). A monthly reading still finds the one before. */
static const event_time PREVIOUS_KEPT_FOR = 35 * DAY;

struct monitor *monitor_new(struct pool *pool, const struct rule *rule, event_time now) {
    struct monitor *monitor = pool_take(pool, sizeof *monitor);
    event_time span = rule->ir->window;
    *monitor = (struct monitor){
        .window = span ? window_new(pool, rule->running, rule->running_count, time_add(now, span)) : NULL,
        .true_since = TIME_MAX,
        .unknown_since = TIME_MAX,
        .clear_since = TIME_MAX,
        .quiet_until = TIME_MIN,
        .backlog_quiet_until = TIME_MIN,
        .checked_at = now};
    return monitor;
}

void monitor_free(struct pool *pool, struct key_state *key) {
    struct monitor *monitor = key->monitor;
    if (monitor->waiting_at) key->version->level->waiting->pdata[monitor->waiting_at - 1] = NULL;
    if (monitor->window) window_free(pool, monitor->window);
    if (monitor->latest) event_release(pool, monitor->latest);
    if (monitor->previous) event_release(pool, monitor->previous);
    memo_keep(pool, &monitor->incident, (struct text){0});
    memo_keep(pool, &monitor->delayed, (struct text){0});
    pool_give(pool, monitor, sizeof *monitor);
}

/* ---- Times. Each is TIME_MAX if nothing is under way. */

static event_time alert_time(const struct monitor *monitor, const struct rule_ir *rule) {
    return monitor->has_alerted ? TIME_MAX : time_add(monitor->true_since, rule->when_for);
}

static event_time resolve_time(const struct monitor *monitor, const struct rule_ir *rule) {
    return time_add(monitor->clear_since, rule->resolve_for);
}

static event_time no_data_time(const struct monitor *monitor, const struct rule_ir *rule) {
    if (!monitor->has_alerted && !is_unresolved(monitor)) return TIME_MAX;
    return time_add(monitor->unknown_since, rule->resolve_after ? rule->resolve_after : RESOLVE_AFTER);
}

/* ---- Checking. */

static void begin_anew(struct monitor *monitor) {
    monitor->true_since = TIME_MAX;
    monitor->has_alerted = false;
}

static bool has_empty_aggregate(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->kind == EXPR_WINDOW)
        return aggregate_is_numeric(expr->op) && window_value(evaluator, expr).type == VALUE_NULL;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (has_empty_aggregate(evaluator, expr->operands[i])) return true;
    }
    return false;
}

/* For a condition that has just been unknown: whether the window is empty, at least of the values that it
 * aggregates. */
static bool is_window_empty(struct evaluator *evaluator, const struct expr *condition) {
    bool is_empty =
        evaluator->window && (!evaluator->window->entries.count || has_empty_aggregate(evaluator, condition));
    evaluator_forget(evaluator);
    return is_empty;
}

static enum truth decide(struct evaluator *evaluator, const struct expr *condition) {
    enum truth truth = evaluate_when(evaluator, condition);
    evaluator_forget(evaluator);
    return truth;
}

static void point_at(struct evaluator *evaluator, const struct monitor *monitor) {
    evaluator->event = monitor->latest;
    evaluator->previous = monitor->previous;
    evaluator->window = monitor->window;
}

/* Each of these two gives false if there is no such condition to check. */
static enum truth check_resolve(struct reporter *reporter, struct key_state *key) {
    struct monitor *monitor = key->monitor;
    const struct expr *condition = key_rule(key)->ir->resolve_when;
    if (!condition || !is_unresolved(monitor)) return TRUTH_FALSE;
    point_at(reporter->work->evaluator, monitor);
    enum truth truth = decide(reporter->work->evaluator, condition);
    if (truth == TRUTH_TRUE) {
        monitor->clear_since = time_min(monitor->clear_since, time_of_alerts(reporter, monitor));
    } else if (truth == TRUTH_FALSE || is_window_empty(reporter->work->evaluator, condition)) {
        monitor->clear_since = TIME_MAX;
    }
    return truth;
}

static enum truth check_when(struct reporter *reporter, struct key_state *key, bool is_by_event) {
    struct monitor *monitor = key->monitor;
    const struct rule_ir *rule = key_rule(key)->ir;
    if (!rule->when) return TRUTH_FALSE;
    point_at(reporter->work->evaluator, monitor);
    if (reporter->work->tracer) runs_trace(reporter->work, key_runs(key), TRACE_CHECKED, NULL, 0);
    enum truth truth = decide(reporter->work->evaluator, rule->when);
    if (truth == TRUTH_TRUE) {
        if (!key->version->member.retiring)
            monitor->true_since = time_min(monitor->true_since, time_of_alerts(reporter, monitor));
    } else if (truth == TRUTH_FALSE) {
        begin_anew(monitor);
        if (!rule->resolve_when && is_unresolved(monitor))
            incident_resolve(reporter, key, REASON_CONDITION, is_by_event, true);
    } else if (!(monitor->has_alerted && monitor->incident.size) &&
               is_window_empty(reporter->work->evaluator, rule->when)) {
        begin_anew(monitor);
    }
    return truth;
}

/* An incident lacks data if `when` is unknown, or if that is false and `resolve when` is unknown. */
static void note_lack_of_data(const struct reporter *reporter, struct monitor *monitor, enum truth when,
                              enum truth resolve) {
    bool is_unknown =
        when == TRUTH_UNKNOWN || (when == TRUTH_FALSE && resolve == TRUTH_UNKNOWN && is_unresolved(monitor));
    if (!is_unknown) {
        monitor->unknown_since = TIME_MAX;
    } else if (monitor->unknown_since == TIME_MAX) {
        monitor->unknown_since =
            monitor->is_inherited ? time_of_alerts(reporter, monitor) : monitor->latest->time;
    }
}

/* Sends what has become due. Under `resolve`, an alert waits for the end of suppression, since `resolved`
 * would otherwise be the last word on a condition that lasts. */
static void alert_if_due(struct reporter *reporter, struct key_state *key, bool is_by_event) {
    struct monitor *monitor = key->monitor;
    const struct rule_ir *rule = key_rule(key)->ir;
    event_time now = reporter->work->evaluator->now;
    if (monitor->true_since == TIME_MAX && !is_unresolved(monitor)) return;
    if (no_data_time(monitor, rule) <= now) {
        begin_anew(monitor);
        incident_resolve(reporter, key, REASON_NO_DATA, false, true);
        monitor->unknown_since = TIME_MAX;
    }
    bool is_due = alert_time(monitor, rule) <= now;
    if (!is_due && !monitor->is_owed) return;
    if (rule->resolves && now < monitor->quiet_until) {
        monitor->is_owed |= !monitor->incident.size;
        return;
    }
    monitor->has_alerted |= is_due;
    if (monitor->unknown_since != TIME_MAX && !monitor->incident.size)
        monitor->unknown_since = time_of_alerts(reporter, monitor);
    incident_raise(reporter, key, is_by_event);
}

/* `has_changed` tells that an event has entered or left, and not only time passed. */
static void check(struct reporter *reporter, struct key_state *key, bool has_changed, bool is_by_event) {
    struct monitor *monitor = key->monitor;
    const struct rule_ir *rule = key_rule(key)->ir;
    monitor->checked_at = reporter->work->evaluator->now;
    enum truth resolve = has_changed ? check_resolve(reporter, key) : TRUTH_FALSE;
    if (resolve_time(monitor, rule) <= monitor->checked_at)
        incident_resolve(reporter, key, REASON_CONDITION, is_by_event && !rule->resolve_for, true);
    if (has_changed) note_lack_of_data(reporter, monitor, check_when(reporter, key, is_by_event), resolve);
    alert_if_due(reporter, key, is_by_event);
}

static void make_latest(struct pool *pool, struct key_state *key, struct event *event) {
    struct monitor *monitor = key->monitor;
    event->references++;
    if (monitor->previous) event_release(pool, monitor->previous);
    monitor->previous = key_rule(key)->reads_previous ? monitor->latest : NULL;
    if (monitor->latest && !monitor->previous) event_release(pool, monitor->latest);
    monitor->latest = event;
}

void monitor_feed(struct reporter *reporter, struct key_state *key, bool is_real) {
    struct workspace *work = reporter->work;
    const struct rule *rule = key_rule(key);
    if (!key->monitor) key->monitor = monitor_new(&work->pool, rule, work->event->time);
    struct monitor *monitor = key->monitor;
    work->evaluator->window = monitor->window;
    if (monitor->event_number == work->event_number) return;
    monitor->event_number = work->event_number;
    struct event *event = workspace_event(work);
    work->evaluator->event = event;
    if (monitor->window && is_real)
        window_add(&work->pool, monitor->window, work->evaluator, rule->running,

                   event, window_counted(work->evaluator, rule->running, rule->running_count));
    if (monitor->waiting_at) {
        monitor->unchecked++;
    } else {
        make_latest(&work->pool, key, event);
        check(reporter, key, true, is_real);
    }
}

bool monitor_holds_later(const struct monitor *monitor, event_time time) {
    return monitor->latest->time > time || (monitor->window && monitor->window->newest > time);
}

bool monitor_insert(struct reporter *reporter, struct key_state *key) {
    struct workspace *work = reporter->work;
    struct monitor *monitor = key->monitor;
    const struct rule *rule = key_rule(key);
    if (!monitor->window || work->event->time <= time_add(work->evaluator->now, -rule->ir->window))
        return false;
    window_add(&work->pool, monitor->window, work->evaluator, rule->running, workspace_event(work),
               window_counted(work->evaluator, rule->running, rule->running_count));
    if (!monitor->waiting_at) check(reporter, key, true, false);
    return true;
}

/* A pattern's key always waits, so that its deadlines come first however the input is cut into stretches. */
void monitor_expire(struct reporter *reporter, struct key_state *key, bool may_get_events) {
    struct monitor *monitor = key->monitor;
    struct window *window = monitor->window;
    event_time now = reporter->work->evaluator->now;
    size_t before = window ? window->entries.count : 0;
    if (monitor->waiting_at) return;
    if (window) window_expire(&reporter->work->pool, window, time_add(now, -key_rule(key)->ir->window));
    bool has_changed = window && (window->entries.count != before ||
                                  (window->full_at <= now && window->full_at > monitor->checked_at));
    if (has_changed && (may_get_events || key->version->has_pattern) && key_rule(key)->tests_window &&
        !monitor->is_inherited) {
        struct level *level = key->version->level;
        g_ptr_array_add(level->waiting, key);
        level->instant = *evaluator_present(reporter->work->evaluator);
        monitor->checked_at = now;
        monitor->waiting_at = level->waiting->len;
        return;
    }
    check(reporter, key, has_changed || monitor->is_inherited, false);
    monitor->is_inherited = false;
}

event_time monitor_instant(const struct monitor *monitor) {
    return monitor && monitor->waiting_at ? monitor->checked_at : TIME_MAX;
}

/* Each of the instant's events has its turn as the latest, against the window that has them all. A pattern
 * has had them already, and may have opened an incident that the earlier ones must not resolve. */
void monitor_end_instant(struct reporter *reporter, struct key_state *key) {
    struct monitor *monitor = key->monitor;
    key->version->level->waiting->pdata[monitor->waiting_at - 1] = NULL;
    monitor->waiting_at = 0;
    if (!monitor->unchecked) check(reporter, key, true, false);
    while (monitor->unchecked) {
        make_latest(&reporter->work->pool, key,
                    window_at(monitor->window, monitor->window->entries.count - monitor->unchecked--)->event);
        if (!monitor->unchecked || !key->version->has_pattern) check(reporter, key, true, true);
    }
}

static event_time if_ahead(const struct monitor *monitor, event_time time) {
    return time > monitor->checked_at ? time : TIME_MAX;
}

static event_time previous_expiry(const struct key_state *key) {
    const struct rule *rule = key_rule(key);
    return rule->reads_previous && rule->ir->when ? time_add(key->monitor->latest->time, PREVIOUS_KEPT_FOR)
                                                  : TIME_MIN;
}

event_time monitor_deadline(const struct key_state *key) {
    const struct monitor *monitor = key->monitor;
    const struct rule_ir *rule = key_rule(key)->ir;
    if (monitor->is_inherited) return time_add(monitor->checked_at, 1);
    event_time due =
        time_min(if_ahead(monitor, monitor->quiet_until), if_ahead(monitor, previous_expiry(key)));
    if (monitor->true_since != TIME_MAX) due = time_min(due, if_ahead(monitor, alert_time(monitor, rule)));
    if (monitor->clear_since != TIME_MAX) due = time_min(due, if_ahead(monitor, resolve_time(monitor, rule)));
    if (monitor->unknown_since != TIME_MAX)
        due = time_min(due, if_ahead(monitor, no_data_time(monitor, rule)));
    if (!monitor->window) return due;
    due = time_min(due, if_ahead(monitor, monitor->window->full_at));
    return monitor->window->entries.count
               ? time_min(due, time_add(window_at(monitor->window, 0)->time, rule->window))
               : due;
}

/* A retiring version keeps a key only to finish what it has begun. */
bool monitor_is_needed(const struct key_state *key) {
    const struct monitor *monitor = key->monitor;
    bool is_true = monitor->true_since != TIME_MAX;
    if (monitor->waiting_at || is_unresolved(monitor) || (is_true && !monitor->has_alerted)) return true;
    if (key->version->member.retiring) return false;
    return is_true || monitor->suppressed || monitor->quiet_until > monitor->checked_at ||
           (monitor->window &&
            (monitor->window->entries.count || monitor->window->full_at > monitor->checked_at)) ||
           previous_expiry(key) > monitor->checked_at;
}

bool monitor_is_pending(const struct monitor *monitor) {
    return monitor->is_owed || (monitor->true_since != TIME_MAX && !monitor->has_alerted);
}

struct text monitor_incident(const struct monitor *monitor) {
    return monitor->incident;
}

struct window *monitor_window(const struct monitor *monitor) {
    return monitor ? monitor->window : NULL;
}

void monitor_prefetch(const struct key_state *key) {
    prefetch_lines(key->monitor, sizeof *key->monitor);
}

void monitor_prefetch_window(const struct key_state *key) {
    prefetch_lines(key->monitor->window,
                   sizeof(struct window) + key_rule(key)->running_count * sizeof(struct running));
    prefetch(key->monitor->latest);
}
