/* What a new version of a rule takes over from the one before, if both see the same events under the same
 * keys. */
#include "patterns/engine/monitor_state.h"

/* A reference to the event, or to a copy that has the fields which only the heir reads. */
static struct event *adopt(struct reporter *reporter, struct event *event, bool lacks_fields) {
    if (lacks_fields)
        return event_copy(&reporter->work->pool,
                          reporter->options->complete(reporter->options->context, event));
    event->references++;
    return event;
}

static bool lacks_fields(const struct version *old, const struct version *heir) {
    return old->may_lack_fields || rule_keeps_more(heir->member.rule, old->member.rule);
}

struct succession {
    struct reporter *reporter;
    const struct rule *old, *new;
    bool lacks_fields;
    int same_running[RUNNING_MAX]; /* For each of the heir's running aggregates, an old one with its `where`,
                                      or -1. */
};

static void pair_aggregates(struct succession *succession) {
    for (size_t i = 0; i < succession->new->running_count; i++) {
        succession->same_running[i] = -1;
        for (size_t j = 0; j < succession->old->running_count; j++) {
            if (expr_is_same(succession->new->running[i]->operands[1],
                             succession->old->running[j]->operands[1]))
                succession->same_running[i] = (int)j;
        }
    }
}

/* A `where` that reads a param holds as it did when the event came, if the old version can tell. */
static uint64_t counted_by_heir(const struct succession *succession, struct window_entry entry,
                                struct event *event) {
    struct evaluator *evaluator = succession->reporter->work->evaluator;
    evaluator->event = event;
    uint64_t counted = window_counted(evaluator, succession->new->running, succession->new->running_count);
    for (size_t i = 0; i < succession->new->running_count; i++) {
        int same = succession->same_running[i];
        if (same >= 0) counted = (counted & ~(UINT64_C(1) << i)) | (entry.counted >> same & 1) << i;
    }
    return counted;
}

/* A longer window is full once it no longer reaches back to an event that the old one may have let go. */
static void inherit_window(const struct succession *succession, const struct window *from,
                           struct monitor *monitor) {
    struct reporter *reporter = succession->reporter;
    event_time now = monitor->checked_at, old_span = succession->old->ir->window,
               span = succession->new->ir->window;
    event_time since = time_add(from->full_at, -old_span);
    if (span > old_span) since = time_max(since, time_min(time_add(now, -old_span), monitor->latest->time));
    monitor->window->full_at = time_add(since, span);
    monitor->window->was_full = from->was_full || from->full_at <= now;
    for (size_t i = 0; i < from->entries.count; i++) {
        struct window_entry entry = *window_at(from, i);
        if (entry.event->time <= time_add(now, -span)) continue;
        struct event *event = adopt(reporter, entry.event, succession->lacks_fields);
        window_add(&reporter->work->pool, monitor->window, reporter->work->evaluator,
                   succession->new->running, event, counted_by_heir(succession, entry, event));
        event_release(&reporter->work->pool, event);
    }
}

/* The old version's monitor is left with only what its own started matches need. */
static void inherit_alerting(const struct succession *succession, struct monitor *from,
                             struct monitor *monitor) {
    const struct rule_ir *old = succession->old->ir, *new = succession->new->ir;
    if (old->suppress && new->suppress && from->quiet_until != TIME_MIN)
        monitor->quiet_until = time_add(from->quiet_until, new->suppress - old->suppress);
    monitor->suppressed = from->suppressed;
    if (new->when) {
        monitor->has_alerted = old->when ? from->has_alerted : from->incident.size > 0;
        monitor->true_since =
            monitor->has_alerted ? time_min(from->true_since, monitor->checked_at) : from->true_since;
        monitor->unknown_since = from->unknown_since;
    }
    if (new->resolves) {
        monitor->incident = from->incident;
        from->incident = (struct text){0};
        if (expr_is_same(old->resolve_when, new->resolve_when)) monitor->clear_since = from->clear_since;
    }
    monitor->is_owed = from->is_owed && new->resolves && (from->delayed.size || new->when);
    monitor->is_delayed_timeout = from->is_delayed_timeout;
    if (monitor->is_owed) memo_keep(&succession->reporter->work->pool, &monitor->delayed, from->delayed);
    from->is_owed = from->has_alerted = false;
    from->true_since = from->clear_since = TIME_MAX;
}

static struct key_state *new_key(struct reporter *reporter, struct version *heir, const struct key_state *key,
                                 event_time now) {
    struct key_state *same = keys_make(reporter->store, heir, key_name(key), key->hash);
    if (key->clock) key_set_clock(&reporter->work->pool, same, *key->clock);
    same->monitor = monitor_new(&reporter->work->pool, heir->member.rule, now);
    return same;
}

static void inherit_key(const struct succession *succession, struct key_state *key, struct version *heir,
                        event_time now) {
    struct reporter *reporter = succession->reporter;
    struct key_state *same = new_key(reporter, heir, key, now);
    struct monitor *from = key->monitor, *monitor = same->monitor;
    monitor->is_inherited = true;
    monitor->latest = adopt(reporter, from->latest, succession->lacks_fields);
    if (from->previous && succession->new->reads_previous)
        monitor->previous = adopt(reporter, from->previous, succession->lacks_fields);
    if (from->window && monitor->window) inherit_window(succession, from->window, monitor);
    inherit_alerting(succession, from, monitor);
    keys_put(reporter->store, same);
}

void monitor_inherit(struct reporter *reporter, struct key_state *key, struct version *heir) {
    struct succession succession = {
        reporter, key_rule(key), heir->member.rule, lacks_fields(key->version, heir), {0}};
    event_time now = reporter->work->evaluator->now;
    pair_aggregates(&succession);
    reporter->work->evaluator->now = time_add(now, 1); /* As the update leaves params and tables. */
    if (heir->has_monitor) inherit_key(&succession, key, heir, key_time(key, now));
    reporter->work->evaluator->now = now;
    key->monitor->true_since = TIME_MAX;
    monitor_abandon(reporter, key, REASON_CHANGED, false);
}

/* Each version has its own turn at an event or a deadline. The heir takes its turn first, so that the outcome
 * is as if it had made the match itself. That needs both to be at one time. */
struct key_state *heir_of_key(struct reporter *reporter, const struct key_state *key, struct event *last) {
    struct version *heir = key->version->heir;
    struct key_state *same = keys_get(reporter->store, heir, key_name(key), key->hash, ANY_GATES);
    if (!same) {
        same = new_key(reporter, heir, key, reporter->work->evaluator->now);
        struct event *latest = key->monitor ? key->monitor->latest : last;
        same->monitor->latest = adopt(reporter, latest, lacks_fields(key->version, heir));
    }
    if (key_is_behind(same) || reporter->work->evaluator->delivered != TIME_MIN) return same;
    if (monitor_deadline(same) <= reporter->work->evaluator->now) monitor_expire(reporter, same, true);
    if (reporter->work->event) monitor_feed(reporter, same, true);
    return same;
}
