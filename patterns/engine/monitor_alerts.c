/* Stands between a key's matches and the handler: holds alerts back under `suppress` and while an incident is
 * open, and opens and resolves incidents. */
#include "base/containers/hash.h"
#include "patterns/engine/monitor_state.h"

enum { EVENTS_SHOWN = 5 };

void memo_keep(struct pool *pool, struct text *memo, struct text text) {
    if (memo->size) pool_give(pool, (void *)memo->data, memo->size);
    *memo =
        (struct text){text.size ? memcpy(pool_take(pool, text.size), text.data, text.size) : NULL, text.size};
}

static struct match match_of(const struct reporter *reporter, const struct key_state *key,
                             enum match_kind kind, const struct trail *trail, event_time time,
                             bool at_deadline) {
    return (struct match){.rule = key_rule(key),
                          .kind = kind,
                          .time = time,
                          .now = reporter->work->evaluator->now,
                          .delivered = *evaluator_present(reporter->work->evaluator),
                          .is_late = reporter->work->evaluator->delivered != TIME_MIN ||
                                     (key->clock && time < key->clock->level),
                          .at_deadline = at_deadline,
                          .is_read = key->version->member.is_read,
                          .may_lack_fields = key->version->may_lack_fields,
                          .key = key_name(key),
                          .trail = trail};
}

/* An incident has one name in all versions of a rule, so the current one's is a retiring key's too. */
static bool is_open_in_successor(struct key_store *store, const struct key_state *key) {
    struct version *successor = key->version->successor;
    const struct key_state *same = successor && successor->has_monitor
                                       ? keys_get(store, successor, key_name(key), key->hash, ANY_GATES)
                                       : NULL;
    return same && same->monitor->incident.size;
}

static void owe_nothing(struct pool *pool, struct monitor *monitor) {
    monitor->is_owed = false;
    monitor->clear_since = TIME_MAX;
    memo_keep(pool, &monitor->delayed, (struct text){0});
}

void incident_resolve(struct reporter *reporter, struct key_state *key, enum resolve_reason reason,
                      bool is_by_event, bool is_in_turn) {
    struct monitor *monitor = key->monitor;
    owe_nothing(&reporter->work->pool, monitor);
    if (!monitor->incident.size) return;
    struct trail trail = {.event = monitor->latest, .length = 1};
    struct match match =
        match_of(reporter, key, MATCH_RESOLVED, &trail, time_of_alerts(reporter, monitor), !is_by_event);
    match.reason = reason;
    match.follows_update = monitor->is_inherited || (reason != REASON_CONDITION && reason != REASON_NO_DATA);
    match.is_out_of_turn = !is_in_turn;
    match.memo = &(struct buffer){(char *)monitor->incident.data, monitor->incident.size, 0};
    reporter->options->on_match(reporter->options->context, &match);
    memo_keep(&reporter->work->pool, &monitor->incident, (struct text){0});
}

/* Whether it is a late match whose suppression would have ended before the key's latest began. */
static bool is_of_backlog(const struct key_state *key, const struct match *match) {
    const struct rule_ir *rule = key_rule(key)->ir;
    return match->is_late && key->version->plan.has_one_step && !rule->resolves &&
           time_add(time_add(match->time, rule->suppress), rule->suppress) <= key->monitor->quiet_until;
}

/* `key` has the suppression and the incident that the match is subject to. A retiring version keeps no
 * incident, since the events that would resolve it may never come. */
static void report(struct reporter *reporter, struct key_state *key, struct match *match) {
    struct monitor *monitor = key->monitor;
    const struct rule_ir *rule = key_rule(key)->ir;
    bool is_open = monitor->incident.size || (rule->resolves && is_open_in_successor(reporter->store, key)),
         is_backlog = is_of_backlog(key, match),
         is_quiet = !is_open && (is_backlog ? match->time < monitor->backlog_quiet_until
                                            : match->now < monitor->quiet_until);
    match->is_withheld = is_open || is_quiet;
    match->is_delayed = is_quiet && rule->resolves && !monitor->is_owed;
    match->suppressed = monitor->suppressed - (match->delayed.size && monitor->suppressed);
    match->memo = rule->resolves ? &reporter->memo : NULL;
    reporter->memo.size = 0;
    reporter->options->on_match(reporter->options->context, match);
    monitor->suppressed += is_quiet;
    if (match->is_delayed) {
        monitor->is_owed = true;
        monitor->is_delayed_timeout = match->kind == MATCH_TIMEOUT;
        memo_keep(&reporter->work->pool, &monitor->delayed, buffer_text(&reporter->memo));
    }
    if (match->is_withheld) return;
    event_time clear_since = monitor->clear_since;
    owe_nothing(&reporter->work->pool, monitor);
    if (match->delayed.size || rule->when) monitor->clear_since = clear_since;
    monitor->suppressed = 0;
    if (is_backlog) monitor->backlog_quiet_until = time_add(match->time, rule->suppress);
    if (rule->suppress && !is_backlog)
        monitor->quiet_until = time_add(time_of_alerts(reporter, monitor), rule->suppress);
    if (rule->resolves) memo_keep(&reporter->work->pool, &monitor->incident, buffer_text(&reporter->memo));
    if (key->version->member.retiring) incident_resolve(reporter, key, REASON_CHANGED, false, true);
}

static uint64_t hash_of_memo(struct text memo) {
    return memo.size ? hash_bytes(memo.data, memo.size) | 1 : 0;
}

static void report_result(struct reporter *reporter, struct key_state *key, const struct run_result *result,
                          bool has_acted) {
    const struct monitor *monitor = key->monitor;
    struct match match = match_of(reporter, key, result->is_timeout ? MATCH_TIMEOUT : MATCH_COMPLETE,
                                  result->trail, result->time, result->at_deadline);
    match.has_acted = has_acted;
    match.window = monitor_window(monitor);
    match.previous = monitor ? monitor->previous : NULL;
    bool is_absence = result->at_deadline && !result->is_timeout && key->version->plan.guard_gates;
    if (is_absence && reporter->options->on_unplaced && !key->version->member.retiring)
        match.receipt = &reporter->receipt;
    reporter->receipt.size = 0;
    if (key->version->heir && !(monitor && monitor->incident.size)) {
        struct key_state *same = heir_of_key(reporter, key, result->trail->event);
        report(reporter, same, &match);
        /* Its own turn may be at hand, so if it is idle it is left for its timer to delete. */
        bool is_idle = !runs_are_needed(key_runs(same)) && !monitor_is_needed(same);
        key_set_timer(same, is_idle ? time_add(match.delivered, 1) : TIME_MAX);
        keys_put(reporter->store, same);
    } else if (monitor) {
        report(reporter, key, &match);
    } else {
        reporter->options->on_match(reporter->options->context, &match);
    }
    if (!key->version->plan.guard_gates) return;
    struct retained retained = {.version = key->version, .key = match.key, .delivered = match.delivered};
    if (match.is_withheld ? !match.receipt : !reporter->receipt.size) {
        if (!match.is_withheld) absences_supersede(reporter->absences, &reporter->work->pool, retained);
        return;
    }
    struct absence absence = {retained, .trail = (struct trail *)result->trail, .time = match.time,
                              .receipt = match.is_withheld ? text_of("") : buffer_text(&reporter->receipt)};
    if (monitor && match.is_delayed) absence.incident = hash_of_memo(monitor->delayed);
    if (monitor && !match.is_withheld) absence.incident = hash_of_memo(monitor->incident);
    absences_add(reporter->absences, &reporter->work->pool, absence);
}

void monitor_report(struct reporter *reporter, struct key_state *key, const struct run_result *result) {
    report_result(reporter, key, result, false);
}

/* Reports the absences after it again, each at its own time, now that it withholds them no longer. */
static void report_withheld(struct reporter *reporter, struct key_state *key, const struct absence *absence) {
    struct evaluator *evaluator = reporter->work->evaluator;
    event_time now = evaluator->now;
    uint64_t count = 0;
    for (const struct absence *each = absence_later(absence); each; each = absence_later(each)) count++;
    key->monitor->suppressed -= MIN(count, key->monitor->suppressed);
    for (struct absence *next; count-- && (next = absence_later(absence));
         retention_remove(reporter->absences, &next->retained)) {
        evaluator->now = next->time;
        report_result(reporter, key, &(struct run_result){next->trail, next->time, false, true}, true);
    }
    evaluator->now = now;
    evaluator->event = reporter->work->event;
}

static void withdraw(struct reporter *reporter, struct key_state *key, const struct absence *absence) {
    struct monitor *monitor = key->monitor;
    if (!absence_is_latest(absence)) return;
    if (monitor->suppressed && !monitor->incident.size) monitor->suppressed--;
    if (!absence->incident || absence->incident != hash_of_memo(monitor->delayed)) return;
    owe_nothing(&reporter->work->pool, monitor);
    report_withheld(reporter, key, absence);
}

void monitor_retract(struct reporter *reporter, struct key_state *key, const struct absence *absence) {
    struct monitor *monitor = key ? key->monitor : NULL;
    if (!absence->receipt.size) {
        if (monitor) withdraw(reporter, key, absence);
        return;
    }
    bool is_last = absence_is_latest(absence);
    struct match match = {
        .rule = absence->retained.version->member.rule,
        .kind = MATCH_RETRACTED,
        .time = absence->time,
        .now = absence->time,
        .delivered = reporter->work->evaluator->delivered,
        .is_late = true,
        .key = absence->retained.key,
        .trail = &(struct trail){.event = workspace_event(reporter->work), .length = 1},
        .receipt = &(struct buffer){(char *)absence->receipt.data, absence->receipt.size, 0},
        .closes =
            absence->incident ? monitor && absence->incident == hash_of_memo(monitor->incident) : is_last};
    reporter->options->on_match(reporter->options->context, &match);
    if (!monitor) return;
    if (is_last && !monitor->is_owed) monitor->quiet_until = TIME_MIN;
    if (match.closes && absence->incident) {
        monitor->clear_since = TIME_MAX;
        memo_keep(&reporter->work->pool, &monitor->incident, (struct text){0});
    }
    if (match.closes && is_last && !key->version->member.retiring) report_withheld(reporter, key, absence);
}

void incident_raise(struct reporter *reporter, struct key_state *key, bool is_by_event) {
    const struct monitor *monitor = key->monitor;
    const struct window *window = monitor->delayed.size ? NULL : monitor->window;
    struct trail trail[EVENTS_SHOWN] = {{.event = monitor->latest, .length = 1}};
    size_t held = window ? window->entries.count - monitor->unchecked : 0,
           shown = held < EVENTS_SHOWN ? held : EVENTS_SHOWN;
    for (size_t i = 0; i < shown; i++)
        trail[i] = (struct trail){.earlier = i ? &trail[i - 1] : NULL,
                                  .event = window_at(window, held - shown + i)->event,
                                  .tick = i,
                                  .length = (uint32_t)i + 1};
    enum match_kind kind =
        monitor->delayed.size && monitor->is_delayed_timeout ? MATCH_TIMEOUT : MATCH_COMPLETE;
    struct match match = match_of(reporter, key, kind, &trail[shown ? shown - 1 : 0],
                                  time_of_alerts(reporter, monitor), !is_by_event);
    match.follows_update = monitor->is_inherited;
    match.delayed = monitor->delayed;
    match.window = monitor->window;
    match.previous = monitor->previous;
    report(reporter, key, &match);
}

void monitor_abandon(struct reporter *reporter, struct key_state *key, enum resolve_reason reason,
                     bool is_in_turn) {
    if (!key->monitor) return;
    key->monitor->is_inherited = false;
    incident_resolve(reporter, key, reason, false, is_in_turn);
}
