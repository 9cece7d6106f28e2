/* Stands between a key's matches and the handler: holds alerts back under `suppress` and while an incident is
 * open, and opens and resolves incidents. */
#include "patterns/engine/keyed.h"
#include "patterns/eval/window.h"

enum { EVENTS_SHOWN = 5 };

void memo_keep(struct pool *pool, struct text *memo, struct text text) {
    if (memo->size) pool_give(pool, (void *)memo->data, memo->size);
    *memo =
        (struct text){text.size ? memcpy(pool_take(pool, text.size), text.data, text.size) : NULL, text.size};
}

static struct match match_of(const struct workspace *work, const struct keyed *keyed, enum match_kind kind,
                             const struct trail *trail, bool is_by_event) {
    return (struct match){.rule = keyed_rule(keyed),
                          .kind = kind,
                          .time = watch_time(work, keyed->watch),
                          .now = work->evaluator->now,
                          .at_deadline = !is_by_event,
                          .follows_update = keyed->watch->is_inherited,
                          .is_read = keyed->instance->member.is_read,
                          .may_lack_fields = keyed->instance->may_lack_fields,
                          .key = {keyed->key, keyed->key_size},
                          .trail = trail};
}

/* An incident has one name in all versions of a rule, so the current one's is a retiring key's too. */
static bool is_open_in_current_version(const struct matcher *matcher, const struct keyed *keyed) {
    for (size_t slot = 0; keyed->instance->member.retiring && slot < matcher->slot_count; slot++) {
        const struct instance *other = matcher->instances[slot];
        if (!other || other->member.retiring || other->member.rule->variable != keyed_rule(keyed)->variable)
            continue;
        const struct keyed *same = find_key(other, (struct text){keyed->key, keyed->key_size}, keyed->hash);
        return same && same->watch && same->watch->incident.size;
    }
    return false;
}

static void owe_nothing(struct pool *pool, struct watch *watch) {
    watch->is_owed = false;
    watch->clear_since = TIME_MAX;
    memo_keep(pool, &watch->delayed, (struct text){0});
}

static void close_incident(struct workspace *work, struct keyed *keyed, enum resolve_reason reason,
                           bool is_by_event, bool is_in_turn) {
    struct watch *watch = keyed->watch;
    owe_nothing(&work->pool, watch);
    if (!watch->incident.size) return;
    struct trail trail = {.event = watch->latest, .length = 1};
    struct match match = match_of(work, keyed, MATCH_RESOLVED, &trail, is_by_event);
    match.reason = reason;
    match.follows_update |= reason != REASON_CONDITION && reason != REASON_NO_DATA;
    match.is_out_of_turn = !is_in_turn;
    match.memo = &(struct buffer){(char *)watch->incident.data, watch->incident.size, 0};
    work->handler(work->context, &match);
    memo_keep(&work->pool, &watch->incident, (struct text){0});
}

/* `keyed` has the suppression and the incident that the match is subject to. A retiring version keeps no
 * incident, since the events that would resolve it may never come. */
static void report(struct workspace *work, struct keyed *keyed, struct match *match) {
    struct watch *watch = keyed->watch;
    const struct rule_ir *rule = keyed_rule(keyed)->ir;
    bool is_open = watch->incident.size ||
                   (rule->resolves && is_open_in_current_version((struct matcher *)work, keyed)),
         is_quiet = !is_open && match->now < watch->quiet_until;
    match->is_withheld = is_open || is_quiet;
    match->is_delayed = is_quiet && rule->resolves && !watch->is_owed;
    match->suppressed = watch->suppressed - (match->delayed.size && watch->suppressed);
    match->memo = rule->resolves ? &work->memo : NULL;
    work->memo.size = 0;
    work->handler(work->context, match);
    watch->suppressed += is_quiet;
    if (match->is_delayed) {
        watch->is_owed = true;
        watch->is_delayed_timeout = match->kind == MATCH_TIMEOUT;
        memo_keep(&work->pool, &watch->delayed, buffer_text(&work->memo));
    }
    if (match->is_withheld) return;
    event_time clear_since = watch->clear_since;
    owe_nothing(&work->pool, watch);
    if (match->delayed.size || rule->when) watch->clear_since = clear_since;
    watch->suppressed = 0;
    if (rule->suppress) watch->quiet_until = time_add(watch_time(work, watch), rule->suppress);
    if (rule->resolves) memo_keep(&work->pool, &watch->incident, buffer_text(&work->memo));
    if (keyed->instance->member.retiring) close_incident(work, keyed, REASON_CHANGED, false, true);
}

void incident_report(struct workspace *work, struct keyed *keyed, struct match *match) {
    struct matcher *matcher = (struct matcher *)work;
    bool is_heirs = !keyed->watch || (keyed->instance->heir && !keyed->watch->incident.size);
    struct keyed *owner = is_heirs ? heir_of_key(matcher, keyed, match->trail->event) : keyed;
    match->window = keyed->watch ? keyed->watch->window : NULL;
    match->previous = keyed->watch ? keyed->watch->previous : NULL;
    report(work, owner, match);
    if (is_heirs) revisit_key(matcher, owner);
}

void incident_raise(struct workspace *work, struct keyed *keyed, bool is_by_event) {
    const struct watch *watch = keyed->watch;
    const struct window *window = watch->delayed.size ? NULL : watch->window;
    struct trail trail[EVENTS_SHOWN] = {{.event = watch->latest, .length = 1}};
    size_t held = window ? window->entries.count - watch->unjudged : 0,
           shown = held < EVENTS_SHOWN ? held : EVENTS_SHOWN;
    for (size_t i = 0; i < shown; i++)
        trail[i] = (struct trail){.earlier = i ? &trail[i - 1] : NULL,
                                  .event = window_at(window, held - shown + i)->event,
                                  .tick = i,
                                  .length = (uint32_t)i + 1};
    enum match_kind kind = watch->delayed.size && watch->is_delayed_timeout ? MATCH_TIMEOUT : MATCH_COMPLETE;
    struct match match = match_of(work, keyed, kind, &trail[shown ? shown - 1 : 0], is_by_event);
    match.delayed = watch->delayed;
    match.window = watch->window;
    match.previous = watch->previous;
    report(work, keyed, &match);
}

void incident_resolve(struct workspace *work, struct keyed *keyed, enum resolve_reason reason,
                      bool is_by_event) {
    close_incident(work, keyed, reason, is_by_event, true);
}

void incident_abandon(struct workspace *work, struct keyed *keyed, enum resolve_reason reason,
                      bool is_in_turn) {
    if (!keyed->watch) return;
    keyed->watch->is_inherited = false;
    close_incident(work, keyed, reason, false, is_in_turn);
}
