/* What a key has besides partial matches: its window, and how its `when` and `resolve when` stand.
 *
 * A key whose window loses events at some time waits until all the events of that time have come, and is then
 * judged once. So a steady rate is never seen between one event's leaving and the next one's entering. */
#include "patterns/match/keyed.h"
#include "patterns/window/window.h"

static const event_time RESOLVE_AFTER = DAY;
/* How long an idle key is kept for prev(). A monthly reading still finds the one before. */
static const event_time PREVIOUS_KEPT_FOR = 35 * DAY;

struct watch *watch_new(struct pool *pool, const struct rule *rule, event_time now) {
    struct watch *watch = pool_take(pool, sizeof *watch);
    event_time span = rule->syntax->window;
    *watch = (struct watch){.window = span ? window_new(pool, rule, time_add(now, span)) : NULL,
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

static event_time alert_time(const struct watch *watch, const struct rule_syntax *rule) {
    return watch->has_alerted ? TIME_MAX : time_add(watch->true_since, rule->when_for);
}

static event_time resolve_time(const struct watch *watch, const struct rule_syntax *rule) {
    return time_add(watch->clear_since, rule->resolve_for);
}

static event_time no_data_time(const struct watch *watch, const struct rule_syntax *rule) {
    if (!watch->has_alerted && !is_unresolved(watch)) return TIME_MAX;
    return time_add(watch->unknown_since, rule->resolve_after ? rule->resolve_after : RESOLVE_AFTER);
}

/* ---- Judging. */

static bool is_window_empty(const struct watch *watch) {
    return watch->window && !watch->window->entries.count;
}

static void begin_anew(struct watch *watch) {
    watch->true_since = TIME_MAX;
    watch->has_alerted = false;
}

/* While more events of the instant may come, the window may be short of them. So a condition on it is then
 * judged only for the sake of the event's own fields, and only its truth counts. False if there is nothing to
 * go by. */
static bool decide(struct workspace *work, const struct keyed *keyed, const struct expr *condition,
                   struct condition_reads reads, enum truth *truth) {
    const struct watch *watch = keyed->watch;
    struct evaluator *evaluator = work->evaluator;
    bool is_early = watch->waiting_at && reads.window;
    if (!condition || (is_early && !reads.event)) return false;
    evaluator->event = watch->latest;
    evaluator->previous = watch->previous;
    evaluator->window = watch->window;
    if (condition == keyed_rule(keyed)->syntax->when) trace(work, keyed, TRACE_CHECKED, NULL, 0);
    *truth = evaluate_when(evaluator, condition);
    evaluator_forget(evaluator);
    return !is_early || *truth == TRUTH_TRUE;
}

static void judge_resolve(struct workspace *work, struct keyed *keyed) {
    struct watch *watch = keyed->watch;
    const struct rule *rule = keyed_rule(keyed);
    enum truth truth = TRUTH_UNKNOWN;
    if (!is_unresolved(watch) ||
        !decide(work, keyed, rule->syntax->resolve_when, rule->resolve_reads, &truth))
        return;
    if (truth == TRUTH_TRUE) {
        watch->clear_since = time_min(watch->clear_since, watch_time(work, watch));
    } else if (truth == TRUTH_FALSE || is_window_empty(watch)) {
        watch->clear_since = TIME_MAX;
    }
}

static void judge_when(struct workspace *work, struct keyed *keyed, bool is_by_event) {
    struct watch *watch = keyed->watch;
    const struct rule *rule = keyed_rule(keyed);
    enum truth truth = TRUTH_UNKNOWN;
    if (!decide(work, keyed, rule->syntax->when, rule->when_reads, &truth)) return;
    if (truth != TRUTH_UNKNOWN || watch->unknown_since == TIME_MAX)
        watch->unknown_since = truth == TRUTH_UNKNOWN ? watch->latest->time : TIME_MAX;
    if (truth == TRUTH_TRUE) {
        if (!keyed->instance->member.retiring)
            watch->true_since = time_min(watch->true_since, watch_time(work, watch));
    } else if (truth == TRUTH_FALSE) {
        begin_anew(watch);
        if (!rule->syntax->resolve_when && is_unresolved(watch))
            incident_resolve(work, keyed, REASON_CONDITION, is_by_event);
    } else if (is_window_empty(watch) && !(watch->has_alerted && watch->incident.size)) {
        begin_anew(watch);
    }
}

/* Sends what has become due. Under `resolve`, an alert waits for the end of suppression, since `resolved`
 * would otherwise be the last word on a condition that lasts. */
static void alert_if_due(struct workspace *work, struct keyed *keyed, bool is_by_event) {
    struct watch *watch = keyed->watch;
    const struct rule_syntax *rule = keyed_rule(keyed)->syntax;
    event_time now = work->evaluator->now;
    if (watch->true_since == TIME_MAX && !is_unresolved(watch)) return;
    if (no_data_time(watch, rule) <= now) {
        begin_anew(watch);
        incident_resolve(work, keyed, REASON_NO_DATA, false);
    }
    bool is_due = alert_time(watch, rule) <= now;
    if ((!is_due && !watch->is_owed) || incident_is_in_older_version((struct matcher *)work, keyed)) return;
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
    const struct rule *rule = keyed_rule(keyed);
    event_time now = work->evaluator->now;
    watch->checked_at = now;
    if (has_changed) judge_resolve(work, keyed);
    if (resolve_time(watch, rule->syntax) <= now && (!watch->waiting_at || !rule->syntax->resolve_for))
        incident_resolve(work, keyed, REASON_CONDITION, is_by_event && !rule->syntax->resolve_for);
    if (has_changed) judge_when(work, keyed, is_by_event);
    if (!watch->waiting_at || watch->true_since == now) alert_if_due(work, keyed, is_by_event);
}

void watch_meet(struct workspace *work, struct keyed *keyed, bool is_real) {
    struct watch *watch = keyed->watch;
    const struct rule *rule = keyed_rule(keyed);
    work->evaluator->window = watch->window;
    if (watch->met == work->feedings) return;
    watch->met = work->feedings;
    if (watch->previous) event_release(&work->pool, watch->previous);
    watch->previous = rule->reads_previous ? watch->latest : NULL;
    if (watch->latest && !watch->previous) event_release(&work->pool, watch->latest);
    watch->latest = lasting_event(work);
    watch->latest->references++;
    watch->has_new_event = true;
    work->evaluator->event = watch->latest;
    if (watch->window && is_real)
        window_add(&work->pool, watch->window, work->evaluator, rule,
                   (struct window_entry){watch->latest, window_counted(work->evaluator, rule)});
    check(work, keyed, true, true);
}

static void wait_for_instant(struct level *level, struct keyed *keyed, event_time now) {
    level->waiting = alloc_reserve(level->waiting, &level->waiting_capacity, level->waiting_count + 1,
                                   sizeof(struct keyed *));
    level->waiting[level->waiting_count++] = keyed;
    level->instant = keyed->watch->checked_at = now;
    keyed->watch->waiting_at = (uint32_t)level->waiting_count;
    keyed->watch->has_new_event = false;
}

/* A pattern's key always waits, so that its deadlines come first however the input is cut into stretches. */
void watch_expire(struct workspace *work, struct keyed *keyed, bool may_get_events) {
    struct watch *watch = keyed->watch;
    struct window *window = watch->window;
    event_time now = work->evaluator->now;
    size_t before = window ? window->entries.count : 0;
    if (watch->waiting_at) return;
    if (window) window_expire(&work->pool, window, time_add(now, -keyed_rule(keyed)->syntax->window));
    bool has_changed = window && (window->entries.count != before ||
                                  (window->full_at <= now && window->full_at > watch->checked_at));
    if (has_changed && !watch->is_inherited && (may_get_events || keyed->instance->has_pattern)) {
        wait_for_instant(level_of((struct matcher *)work, keyed), keyed, now);
        return;
    }
    check(work, keyed, has_changed || watch->is_inherited, false);
    watch->is_inherited = false;
}

void watch_end_instant(struct workspace *work, struct keyed *keyed) {
    keyed->watch->waiting_at = 0;
    check(work, keyed, true, keyed->watch->has_new_event);
}

static event_time if_ahead(const struct watch *watch, event_time time) {
    return time > watch->checked_at ? time : TIME_MAX;
}

static event_time previous_expiry(const struct keyed *keyed) {
    const struct rule *rule = keyed_rule(keyed);
    return rule->reads_previous && rule->syntax->when
               ? time_add(keyed->watch->latest->time, PREVIOUS_KEPT_FOR)
               : TIME_MIN;
}

event_time watch_deadline(const struct keyed *keyed) {
    const struct watch *watch = keyed->watch;
    const struct rule_syntax *rule = keyed_rule(keyed)->syntax;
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
