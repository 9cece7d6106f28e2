/* What a key has besides partial matches: its window, and how its `when` and `resolve when` stand.
 *
 * A key whose window loses events at some time is not judged until all the events of that time have entered
 * it. So a steady rate is never seen between one event's leaving and the next one's entering. */
#include "patterns/engine/keyed.h"
#include "patterns/eval/aggregate.h"
#include "patterns/eval/window.h"

static const event_time RESOLVE_AFTER = DAY;
/* How long an idle key is kept for prev(). A monthly reading still finds the one before. */
static const event_time PREVIOUS_KEPT_FOR = 35 * DAY;

struct watch *watch_new(struct pool *pool, const struct rule *rule, event_time now) {
    struct watch *watch = pool_take(pool, sizeof *watch);
    event_time span = rule->ir->window;
    *watch = (struct watch){
        .window = span ? window_new(pool, rule->running, rule->running_count, time_add(now, span)) : NULL,
        .true_since = TIME_MAX,
        .unknown_since = TIME_MAX,
        .clear_since = TIME_MAX,
        .quiet_until = TIME_MIN,
        .checked_at = now};
    return watch;
}

static struct level *level_of(struct matcher *matcher, const struct keyed *keyed) {
    return &matcher->levels[keyed->instance->member.level];
}

void watch_free(struct matcher *matcher, struct keyed *keyed) {
    struct pool *pool = &matcher->work.pool;
    struct watch *watch = keyed->watch;
    if (watch->waiting_at) level_of(matcher, keyed)->waiting[watch->waiting_at - 1] = NULL;
    if (watch->window) window_free(pool, watch->window);
    if (watch->latest) event_release(pool, watch->latest);
    if (watch->previous) event_release(pool, watch->previous);
    memo_keep(pool, &watch->incident, (struct text){0});
    memo_keep(pool, &watch->delayed, (struct text){0});
    pool_give(pool, watch, sizeof *watch);
}

/* ---- Times. Each is TIME_MAX if nothing is under way. */

static event_time alert_time(const struct watch *watch, const struct rule_ir *rule) {
    return watch->has_alerted ? TIME_MAX : time_add(watch->true_since, rule->when_for);
}

static event_time resolve_time(const struct watch *watch, const struct rule_ir *rule) {
    return time_add(watch->clear_since, rule->resolve_for);
}

static event_time no_data_time(const struct watch *watch, const struct rule_ir *rule) {
    if (!watch->has_alerted && !is_unresolved(watch)) return TIME_MAX;
    return time_add(watch->unknown_since, rule->resolve_after ? rule->resolve_after : RESOLVE_AFTER);
}

/* ---- Judging. */

static void begin_anew(struct watch *watch) {
    watch->true_since = TIME_MAX;
    watch->has_alerted = false;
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

static void point_at(struct evaluator *evaluator, const struct watch *watch) {
    evaluator->event = watch->latest;
    evaluator->previous = watch->previous;
    evaluator->window = watch->window;
}

/* Each of these two gives false if there is no such condition to judge. */
static enum truth judge_resolve(struct workspace *work, struct keyed *keyed) {
    struct watch *watch = keyed->watch;
    const struct expr *condition = keyed_rule(keyed)->ir->resolve_when;
    if (!condition || !is_unresolved(watch)) return TRUTH_FALSE;
    point_at(work->evaluator, watch);
    enum truth truth = decide(work->evaluator, condition);
    if (truth == TRUTH_TRUE) {
        watch->clear_since = time_min(watch->clear_since, watch_time(work, watch));
    } else if (truth == TRUTH_FALSE || is_window_empty(work->evaluator, condition)) {
        watch->clear_since = TIME_MAX;
    }
    return truth;
}

static enum truth judge_when(struct workspace *work, struct keyed *keyed, bool is_by_event) {
    struct watch *watch = keyed->watch;
    const struct rule_ir *rule = keyed_rule(keyed)->ir;
    if (!rule->when) return TRUTH_FALSE;
    point_at(work->evaluator, watch);
    trace(work, keyed, TRACE_CHECKED, NULL, 0);
    enum truth truth = decide(work->evaluator, rule->when);
    if (truth == TRUTH_TRUE) {
        if (!keyed->instance->member.retiring)
            watch->true_since = time_min(watch->true_since, watch_time(work, watch));
    } else if (truth == TRUTH_FALSE) {
        begin_anew(watch);
        if (!rule->resolve_when && is_unresolved(watch))
            incident_resolve(work, keyed, REASON_CONDITION, is_by_event);
    } else if (!(watch->has_alerted && watch->incident.size) &&
               is_window_empty(work->evaluator, rule->when)) {
        begin_anew(watch);
    }
    return truth;
}

/* An incident lacks data if `when` is unknown, or if that is false and `resolve when` is unknown. */
static void note_lack_of_data(const struct workspace *work, struct watch *watch, enum truth when,
                              enum truth resolve) {
    bool is_unknown =
        when == TRUTH_UNKNOWN || (when == TRUTH_FALSE && resolve == TRUTH_UNKNOWN && is_unresolved(watch));
    if (!is_unknown) {
        watch->unknown_since = TIME_MAX;
    } else if (watch->unknown_since == TIME_MAX) {
        watch->unknown_since = watch->is_inherited ? watch_time(work, watch) : watch->latest->time;
    }
}

/* Sends what has become due. Under `resolve`, an alert waits for the end of suppression, since `resolved`
 * would otherwise be the last word on a condition that lasts. */
static void alert_if_due(struct workspace *work, struct keyed *keyed, bool is_by_event) {
    struct watch *watch = keyed->watch;
    const struct rule_ir *rule = keyed_rule(keyed)->ir;
    event_time now = work->evaluator->now;
    if (watch->true_since == TIME_MAX && !is_unresolved(watch)) return;
    if (no_data_time(watch, rule) <= now) {
        begin_anew(watch);
        incident_resolve(work, keyed, REASON_NO_DATA, false);
        watch->unknown_since = TIME_MAX;
    }
    bool is_due = alert_time(watch, rule) <= now;
    if (!is_due && !watch->is_owed) return;
    if (rule->resolves && now < watch->quiet_until) {
        watch->is_owed |= !watch->incident.size;
        return;
    }
    watch->has_alerted |= is_due;
    if (watch->unknown_since != TIME_MAX && !watch->incident.size)
        watch->unknown_since = watch_time(work, watch);
    incident_raise(work, keyed, is_by_event);
}

/* `has_changed` tells that an event has entered or left, and not only time passed. */
static void check(struct workspace *work, struct keyed *keyed, bool has_changed, bool is_by_event) {
    struct watch *watch = keyed->watch;
    const struct rule_ir *rule = keyed_rule(keyed)->ir;
    watch->checked_at = work->evaluator->now;
    enum truth resolve = has_changed ? judge_resolve(work, keyed) : TRUTH_FALSE;
    if (resolve_time(watch, rule) <= watch->checked_at)
        incident_resolve(work, keyed, REASON_CONDITION, is_by_event && !rule->resolve_for);
    if (has_changed) note_lack_of_data(work, watch, judge_when(work, keyed, is_by_event), resolve);
    alert_if_due(work, keyed, is_by_event);
}

static void make_latest(struct pool *pool, struct keyed *keyed, struct event *event) {
    struct watch *watch = keyed->watch;
    event->references++;
    if (watch->previous) event_release(pool, watch->previous);
    watch->previous = keyed_rule(keyed)->reads_previous ? watch->latest : NULL;
    if (watch->latest && !watch->previous) event_release(pool, watch->latest);
    watch->latest = event;
}

void watch_meet(struct workspace *work, struct keyed *keyed, bool is_real) {
    struct watch *watch = keyed->watch;
    const struct rule *rule = keyed_rule(keyed);
    work->evaluator->window = watch->window;
    if (watch->met == work->feedings) return;
    watch->met = work->feedings;
    struct event *event = lasting_event(work);
    work->evaluator->event = event;
    if (watch->window && is_real)
        window_add(&work->pool, watch->window, work->evaluator, rule->running,
                   (struct window_entry){
                       event, window_counted(work->evaluator, rule->running, rule->running_count)});
    if (watch->waiting_at) {
        watch->unjudged++;
    } else {
        make_latest(&work->pool, keyed, event);
        check(work, keyed, true, is_real);
    }
}

static void wait_for_instant(struct level *level, struct keyed *keyed, event_time now) {
    level->waiting = alloc_reserve(level->waiting, &level->waiting_capacity, level->waiting_count + 1,
                                   sizeof(struct keyed *));
    level->waiting[level->waiting_count++] = keyed;
    level->instant = keyed->watch->checked_at = now;
    keyed->watch->waiting_at = (uint32_t)level->waiting_count;
}

/* A pattern's key always waits, so that its deadlines come first however the input is cut into stretches. */
void watch_expire(struct workspace *work, struct keyed *keyed, bool may_get_events) {
    struct watch *watch = keyed->watch;
    struct window *window = watch->window;
    event_time now = work->evaluator->now;
    size_t before = window ? window->entries.count : 0;
    if (watch->waiting_at) return;
    if (window) window_expire(&work->pool, window, time_add(now, -keyed_rule(keyed)->ir->window));
    bool has_changed = window && (window->entries.count != before ||
                                  (window->full_at <= now && window->full_at > watch->checked_at));
    if (has_changed && (may_get_events || keyed->instance->has_pattern) && keyed_rule(keyed)->judges_window &&
        !watch->is_inherited) {
        wait_for_instant(level_of((struct matcher *)work, keyed), keyed, now);
        return;
    }
    check(work, keyed, has_changed || watch->is_inherited, false);
    watch->is_inherited = false;
}

/* Each of the instant's events has its turn as the latest, against the window that has them all. A pattern
 * has had them already, and may have opened an incident that the earlier ones must not resolve. */
void watch_end_instant(struct workspace *work, struct keyed *keyed) {
    struct watch *watch = keyed->watch;
    watch->waiting_at = 0;
    if (!watch->unjudged) check(work, keyed, true, false);
    while (watch->unjudged) {
        make_latest(&work->pool, keyed,
                    window_at(watch->window, watch->window->entries.count - watch->unjudged--)->event);
        if (!watch->unjudged || !keyed->instance->has_pattern) check(work, keyed, true, true);
    }
}

static event_time if_ahead(const struct watch *watch, event_time time) {
    return time > watch->checked_at ? time : TIME_MAX;
}

static event_time previous_expiry(const struct keyed *keyed) {
    const struct rule *rule = keyed_rule(keyed);
    return rule->reads_previous && rule->ir->when ? time_add(keyed->watch->latest->time, PREVIOUS_KEPT_FOR)
                                                  : TIME_MIN;
}

event_time watch_deadline(const struct keyed *keyed) {
    const struct watch *watch = keyed->watch;
    const struct rule_ir *rule = keyed_rule(keyed)->ir;
    if (watch->is_inherited) return time_add(watch->checked_at, 1);
    event_time due = time_min(if_ahead(watch, watch->quiet_until), if_ahead(watch, previous_expiry(keyed)));
    if (watch->true_since != TIME_MAX) due = time_min(due, if_ahead(watch, alert_time(watch, rule)));
    if (watch->clear_since != TIME_MAX) due = time_min(due, if_ahead(watch, resolve_time(watch, rule)));
    if (watch->unknown_since != TIME_MAX) due = time_min(due, if_ahead(watch, no_data_time(watch, rule)));
    if (!watch->window) return due;
    due = time_min(due, if_ahead(watch, watch->window->full_at));
    return watch->window->entries.count
               ? time_min(due, time_add(window_at(watch->window, 0)->event->time, rule->window))
               : due;
}

/* A retiring version keeps a key only to finish what it has begun. */
bool watch_is_needed(const struct keyed *keyed) {
    const struct watch *watch = keyed->watch;
    bool is_true = watch->true_since != TIME_MAX;
    if (watch->waiting_at || is_unresolved(watch) || (is_true && !watch->has_alerted)) return true;
    if (keyed->instance->member.retiring) return false;
    return is_true || watch->suppressed || watch->quiet_until > watch->checked_at ||
           (watch->window && (watch->window->entries.count || watch->window->full_at > watch->checked_at)) ||
           previous_expiry(keyed) > watch->checked_at;
}
