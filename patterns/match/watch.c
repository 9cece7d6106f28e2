/* What a key has besides partial matches: its window, the state of `when`, its open incident, and
 * suppression. */
#include "patterns/match/keyed.h"
#include "patterns/window/window.h"

enum { EVENTS_SHOWN = 5 };

struct watch *watch_new(struct pool *pool, const struct rule *rule, event_time now) {
    struct watch *watch = pool_take(pool, sizeof *watch);
    event_time span = rule->syntax->window;
    *watch = (struct watch){.window = span ? window_new(pool, rule, time_add(now, span)) : NULL,
                            .true_since = TIME_MAX,
                            .quiet_until = TIME_MIN,
                            .checked_at = now};
    return watch;
}

void watch_keep_incident(struct pool *pool, struct watch *watch, struct text memo) {
    if (watch->incident.size) pool_give(pool, (void *)watch->incident.data, watch->incident.size);
    watch->incident =
        (struct text){memo.size ? memcpy(pool_take(pool, memo.size), memo.data, memo.size) : NULL, memo.size};
}

void watch_free(struct pool *pool, struct watch *watch) {
    if (watch->window) window_free(pool, watch->window);
    if (watch->latest) event_release(pool, watch->latest);
    watch_keep_incident(pool, watch, (struct text){0});
    pool_give(pool, watch, sizeof *watch);
}

static struct match match_of(const struct workspace *work, const struct keyed *keyed, enum match_kind kind,
                             const struct trail *trail) {
    event_time now = work->evaluator->now;
    return (struct match){.rule = keyed_rule(keyed),
                          .kind = kind,
                          .time = now,
                          .now = now,
                          .at_deadline = !work->event || work->is_at_deadline,
                          .is_read = keyed->instance->member.is_read,
                          .may_lack_fields = keyed->instance->may_lack_fields,
                          .key = {keyed->key, keyed->key_size},
                          .trail = trail};
}

/* An incident has one name in all versions of a rule, so an older one's is the key's too. */
static bool is_open_in_older_version(const struct matcher *matcher, const struct keyed *keyed) {
    for (size_t i = 0; i < matcher->retiring_count; i++) {
        const struct instance *older = matcher->retiring[i];
        if (older == keyed->instance || older->member.rule->variable != keyed_rule(keyed)->variable) continue;
        const struct keyed *same = find_key(older, (struct text){keyed->key, keyed->key_size}, keyed->hash);
        if (same && same->watch && same->watch->incident.size) return true;
    }
    return false;
}

void watch_report(struct workspace *work, const struct keyed *keyed, struct match *match) {
    struct watch *watch = keyed->watch;
    const struct rule_syntax *rule = match->rule->syntax;
    bool is_open = watch->incident.size || is_open_in_older_version((struct matcher *)work, keyed),
         is_quiet = !is_open && match->now < watch->quiet_until;
    match->window = watch->window;
    match->is_withheld = is_open || is_quiet;
    match->suppressed = watch->suppressed;
    match->memo = &work->memo;
    work->memo.size = 0;
    work->handler(work->context, match);
    watch->suppressed += is_quiet;
    if (match->is_withheld) return;
    watch->suppressed = 0;
    if (rule->suppress) watch->quiet_until = time_add(match->now, rule->suppress);
    if (rule->resolves) watch_keep_incident(&work->pool, watch, buffer_text(&work->memo));
}

/* The newer version may have been waiting to open the incident itself. */
static void wake_newer_version(struct matcher *matcher, const struct keyed *keyed) {
    const struct member *older = &keyed->instance->member;
    for (size_t slot = 0; older->retiring && slot < matcher->slot_count; slot++) {
        const struct instance *newer = matcher->instances[slot];
        if (!newer || newer->member.retiring || newer->member.rule->variable != older->rule->variable ||
            newer->member.level != older->level)
            continue;
        struct keyed *same = find_key(newer, (struct text){keyed->key, keyed->key_size}, keyed->hash);
        if (same && same->watch)
            timers_set(deadlines_of(matcher, newer), &same->deadline,
                       time_min(keyed_deadline(same), matcher->work.evaluator->now + 1));
    }
}

void watch_resolve(struct workspace *work, const struct keyed *keyed, bool is_read) {
    struct watch *watch = keyed->watch;
    if (!watch || !watch->incident.size) return;
    struct trail trail = {.event = watch->latest, .length = 1};
    struct match match = match_of(work, keyed, MATCH_RESOLVED, &trail);
    match.is_read &= is_read;
    match.memo = &(struct buffer){(char *)watch->incident.data, watch->incident.size, 0};
    work->handler(work->context, &match);
    watch_keep_incident(&work->pool, watch, (struct text){0});
    if (is_read) wake_newer_version((struct matcher *)work, keyed);
}

static void alert(struct workspace *work, const struct keyed *keyed) {
    const struct window *window = keyed->watch->window;
    struct trail trail[EVENTS_SHOWN] = {{.event = keyed->watch->latest, .length = 1}};
    size_t held = window ? window->entries.count : 0, shown = held < EVENTS_SHOWN ? held : EVENTS_SHOWN;
    for (size_t i = 0; i < shown; i++)
        trail[i] = (struct trail){.earlier = i ? &trail[i - 1] : NULL,
                                  .event = window_at(window, held - shown + i)->event,
                                  .tick = i,
                                  .length = (uint32_t)i + 1};
    struct match match = match_of(work, keyed, MATCH_COMPLETE, &trail[shown ? shown - 1 : 0]);
    watch_report(work, keyed, &match);
}

static bool holds(struct evaluator *evaluator, const struct expr *condition) {
    bool result = evaluate_condition(evaluator, condition);
    evaluator_forget(evaluator);
    return result;
}

/* `has_changed` tells that an event has entered or left, and not only time passed. */
static void check(struct workspace *work, struct keyed *keyed, bool has_changed) {
    struct watch *watch = keyed->watch;
    const struct rule_syntax *rule = keyed_rule(keyed)->syntax;
    struct evaluator *evaluator = work->evaluator;
    evaluator->event = watch->latest;
    evaluator->window = watch->window;
    watch->checked_at = evaluator->now;
    if (has_changed && watch->incident.size && rule->resolve_when && holds(evaluator, rule->resolve_when))
        watch_resolve(work, keyed, true);
    if (!rule->when) return;
    if (has_changed) trace(work, keyed, TRACE_CHECKED, NULL, 0);
    if (has_changed && !holds(evaluator, rule->when)) {
        watch->true_since = TIME_MAX;
        watch->has_alerted = false;
        if (!rule->resolve_when) watch_resolve(work, keyed, true);
    } else if (has_changed && watch->true_since == TIME_MAX && !keyed->instance->member.retiring) {
        watch->true_since = evaluator->now;
    }
    if (watch->has_alerted || time_add(watch->true_since, rule->when_for) > evaluator->now ||
        is_open_in_older_version((struct matcher *)work, keyed))
        return;
    /* Otherwise `resolved` would be the last word on a condition that lasts. */
    if (rule->resolves && evaluator->now < watch->quiet_until) return;
    watch->has_alerted = true;
    alert(work, keyed);
}

void watch_meet(struct workspace *work, struct keyed *keyed, bool is_real) {
    struct watch *watch = keyed->watch;
    if (!work->copy) work->copy = event_copy(&work->pool, work->event);
    if (watch->latest) event_release(&work->pool, watch->latest);
    watch->latest = work->copy;
    watch->latest->references++;
    if (watch->window && is_real)
        window_add(&work->pool, watch->window, work->evaluator, keyed_rule(keyed),
                   (struct window_entry){watch->latest, window_counted(work->evaluator, keyed_rule(keyed))});
    check(work, keyed, true);
}

void watch_expire(struct workspace *work, struct keyed *keyed) {
    struct window *window = keyed->watch->window;
    event_time now = work->evaluator->now;
    size_t before = window ? window->entries.count : 0;
    if (window) window_expire(&work->pool, window, time_add(now, -keyed_rule(keyed)->syntax->window));
    bool has_changed = window && (window->entries.count != before ||
                                  (window->full_at <= now && window->full_at > keyed->watch->checked_at));
    check(work, keyed, has_changed);
}

static event_time if_ahead(const struct watch *watch, event_time time) {
    return time > watch->checked_at ? time : TIME_MAX;
}

event_time watch_deadline(const struct keyed *keyed) {
    const struct watch *watch = keyed->watch;
    const struct rule_syntax *rule = keyed_rule(keyed)->syntax;
    event_time due = if_ahead(watch, watch->quiet_until);
    if (!watch->has_alerted && watch->true_since != TIME_MAX)
        due = time_min(due, if_ahead(watch, time_add(watch->true_since, rule->when_for)));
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
    if (watch->incident.size || (is_true && !watch->has_alerted)) return true;
    if (keyed->instance->member.retiring) return false;
    return is_true || watch->suppressed || watch->quiet_until > watch->checked_at ||
           (watch->window && (watch->window->entries.count || watch->window->full_at > watch->checked_at));
}
