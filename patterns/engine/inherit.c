/* What a new version of a rule takes over from the one before, if both see the same events under the same
 * keys. */
#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"

/* A reference to the event, or to a copy that has the fields which only the heir reads. */
static struct event *adopt(struct workspace *work, struct event *event, bool lacks_fields) {
    if (lacks_fields) return event_copy(&work->pool, work->complete(work->context, event));
    event->references++;
    return event;
}

static bool lacks_fields(const struct instance *old, const struct instance *heir) {
    return old->may_lack_fields || rule_keeps_more(heir->member.rule, old->member.rule);
}

struct succession {
    struct workspace *work;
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
    struct evaluator *evaluator = succession->work->evaluator;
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
                           struct watch *watch) {
    struct workspace *work = succession->work;
    event_time now = watch->checked_at, old_span = succession->old->ir->window,
               span = succession->new->ir->window;
    event_time since = time_add(from->full_at, -old_span);
    if (span > old_span) since = time_max(since, time_min(time_add(now, -old_span), watch->latest->time));
    watch->window->full_at = time_add(since, span);
    watch->window->was_full = from->was_full || from->full_at <= now;
    for (size_t i = 0; i < from->entries.count; i++) {
        struct window_entry entry = *window_at(from, i);
        if (entry.event->time <= time_add(now, -span)) continue;
        struct event *event = adopt(work, entry.event, succession->lacks_fields);
        window_add(&work->pool, watch->window, work->evaluator, succession->new->running,
                   (struct window_entry){event, counted_by_heir(succession, entry, event)});
        event_release(&work->pool, event);
    }
}

/* The old version's watch is left with only what its own started matches need. */
static void inherit_alerting(const struct succession *succession, struct watch *from, struct watch *watch) {
    const struct rule_ir *old = succession->old->ir, *new = succession->new->ir;
    if (old->suppress && new->suppress && from->quiet_until != TIME_MIN)
        watch->quiet_until = time_add(from->quiet_until, new->suppress - old->suppress);
    watch->suppressed = from->suppressed;
    if (new->when) {
        watch->has_alerted = old->when ? from->has_alerted : from->incident.size > 0;
        watch->true_since =
            watch->has_alerted ? time_min(from->true_since, watch->checked_at) : from->true_since;
        watch->unknown_since = from->unknown_since;
    }
    if (new->resolves) {
        watch->incident = from->incident;
        from->incident = (struct text){0};
        if (expr_is_same(old->resolve_when, new->resolve_when)) watch->clear_since = from->clear_since;
    }
    watch->is_owed = from->is_owed && new->resolves && (from->delayed.size || new->when);
    watch->is_delayed_timeout = from->is_delayed_timeout;
    if (watch->is_owed) memo_keep(&succession->work->pool, &watch->delayed, from->delayed);
    from->is_owed = from->has_alerted = false;
    from->true_since = from->clear_since = TIME_MAX;
}

static struct keyed *new_key(struct workspace *work, struct instance *heir, const struct keyed *keyed,
                             event_time now) {
    struct keyed *same = keyed_new(work, heir, (struct text){keyed->key, keyed->key_size}, keyed->hash);
    same->watch = watch_new(&work->pool, heir->member.rule, now);
    return same;
}

static void inherit_key(struct matcher *matcher, const struct succession *succession, struct keyed *keyed,
                        struct instance *heir, event_time now) {
    struct workspace *work = &matcher->work;
    struct keyed *same = new_key(work, heir, keyed, now);
    struct watch *from = keyed->watch, *watch = same->watch;
    watch->is_inherited = true;
    watch->latest = adopt(work, from->latest, succession->lacks_fields);
    if (from->previous && succession->new->reads_previous)
        watch->previous = adopt(work, from->previous, succession->lacks_fields);
    if (from->window && watch->window) inherit_window(succession, from->window, watch);
    inherit_alerting(succession, from, watch);
    store_key(matcher, same);
}

void inherit_keys(struct matcher *matcher, struct instance *old, struct instance *heir) {
    struct workspace *work = &matcher->work;
    struct succession succession = {work, old->member.rule, heir->member.rule, lacks_fields(old, heir), {0}};
    event_time now = work->evaluator->now;
    pair_aggregates(&succession);
    table_reserve(&heir->keys, heir->has_watch ? old->keys.count : 0);
    for (size_t i = 0; i < old->keys.capacity; i++) {
        struct keyed *keyed = old->keys.slots[i].item;
        if (!keyed) continue;
        work->evaluator->now = time_add(now, 1); /* As the update leaves params and tables. */
        if (heir->has_watch) inherit_key(matcher, &succession, keyed, heir, now);
        work->evaluator->now = now;
        keyed->watch->true_since = TIME_MAX;
        incident_abandon(work, keyed, REASON_CHANGED, false);
        keyed_recount(keyed);
    }
}

/* Each version has its own turn at an event or a deadline. The heir takes its turn first, so that the outcome
 * is as if it had made the match itself. */
struct keyed *heir_of_key(struct matcher *matcher, const struct keyed *keyed, struct event *last) {
    struct workspace *work = &matcher->work;
    struct instance *heir = keyed->instance->heir;
    struct keyed *same = find_key(heir, (struct text){keyed->key, keyed->key_size}, keyed->hash);
    if (!same) {
        same = new_key(work, heir, keyed, work->evaluator->now);
        struct event *latest = keyed->watch ? keyed->watch->latest : last;
        same->watch->latest = adopt(work, latest, lacks_fields(keyed->instance, heir));
        store_key(matcher, same);
    }
    if (watch_deadline(same) <= work->evaluator->now) watch_expire(work, same, true);
    if (work->event) watch_meet(work, same, true);
    return same;
}
