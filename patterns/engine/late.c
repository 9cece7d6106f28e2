/* Late events. One keeps its own time, and is delivered when its level reaches the watermark that it missed.
 *
 * If it is no earlier than anything that its key holds, it sets the key's clock to its own time, and is
 * matched as usual. The clock runs on from there at the level's pace, until an event that is on time brings
 * it back:
 *
 *     level:  ─────────── 10:00 ─────── 10:01 ─────── 10:02 ──▶
 *     event:              8:00 (late)                 10:02
 *     clock:  ─────────── 8:00 ──────── 8:01 ──────── 8:02 to 10:02 ──▶
 *
 * An earlier event leaves the clock alone, and is used only where order does not matter. In either case it
 * takes back the alerts of the absences that it disproves, and can forbid a match that has yet to begin
 * (late_guards.h). */
#include "patterns/engine/engine.h"

static void trace(const struct matcher *matcher, const struct version *version, struct text name,
                  enum trace_kind kind) {
    const struct tracer *tracer = matcher->work.tracer;
    if (tracer && tracer->rule == version->member.rule->variable && text_equal(tracer->key, name))
        tracer->handle(tracer->context, version->member.rule, matcher->work.evaluator, kind, NULL, 0);
}

/* Lets the key's deadlines up to that time pass, as matcher_approach() does for a level. False if it deletes
 * the key. */
static bool approach(struct matcher *matcher, struct key_state *key, event_time time) {
    do {
        event_time due = key_deadline(key), instant = monitor_instant(key->monitor);
        if (instant != TIME_MAX && instant != time) {
            matcher->work.evaluator->now = instant;
            monitor_end_instant(&matcher->reporter, key);
        } else if (due <= time) {
            matcher->work.evaluator->now = due;
            expire_key(matcher, key, due == time);
        } else {
            return true;
        }
    } while (survives(matcher, key));
    return false;
}

/* The current event is hidden meanwhile, since it has not happened yet when the deadlines pass. */
static struct key_state *move_clock(struct matcher *matcher, struct key_state *key, struct key_clock clock) {
    struct workspace *work = &matcher->work;
    const struct event *event = g_steal_pointer(&work->event);
    bool has_survived = approach(matcher, key, clock.own);
    work->event = work->evaluator->event = event;
    work->evaluator->now = clock.own;
    if (!has_survived) return NULL;
    key_set_clock(&work->pool, key, clock);
    key_set_timer(key, TIME_MAX);
    keys_put(matcher->store, key);
    return key;
}

struct key_state *catch_up(struct matcher *matcher, struct key_state *key, event_time time) {
    trace(matcher, key->version, key_name(key), TRACE_CAUGHT_UP);
    matcher->work.evaluator->delivered = time;
    key = move_clock(matcher, key, (struct key_clock){time, time});
    matcher->work.evaluator->delivered = TIME_MIN;
    return key;
}

/* An absence is no later than its delivery, so the search can stop at one that was delivered before the
 * event's time. */
static bool retract(struct matcher *matcher, struct version *version, struct text name, struct key_state *key,
                    uint64_t gates) {
    struct retention *absences = matcher->reporter.absences;
    event_time time = matcher->work.event->time;
    bool has_retracted = false;
    if (!(gates & version->plan.guard_gates)) return false;
    retention_load(absences, version, name, time);
    for (struct absence *absence = (struct absence *)retention_latest(absences, version, name), *earlier;
         absence && absence->retained.delivered > time; absence = earlier) {
        earlier = absence_earlier(absence);
        if (retention_has_expired(absences, &absence->retained, matcher->work.evaluator->delivered)) break;
        if (!absence->trail || absence->time <= time ||
            !trail_is_forbidden(matcher->runner, &version->plan, absence->trail, gates))
            continue;
        monitor_retract(&matcher->reporter, key, absence);
        retention_remove(absences, &absence->retained);
        has_retracted = true;
    }
    return has_retracted;
}

void report_unless_forbidden(void *self, void *key, const struct run_result *result) {
    struct matcher *matcher = self;
    if (late_guards_forbid(matcher->late_guards, key, result)) {
        trace(matcher, ((struct key_state *)key)->version, key_name(key), TRACE_FORBIDDEN_BEFORE);
    } else {
        monitor_report(&matcher->reporter, key, result);
    }
}

/* One that starts a run is held by its key, so that no earlier event can start another. */
void keep_if_guard(struct matcher *matcher, struct version *version, struct text name, uint64_t gates) {
    if (!(gates & version->plan.guard_gates) || gates & version->plan.start_gates) return;
    event_time delivered = *evaluator_present(matcher->work.evaluator);
    late_guards_add(matcher->late_guards,
                    (struct retained){.version = version, .key = name, .delivered = delivered},
                    workspace_event(&matcher->work), gates);
}

static bool is_in_order(struct runner *runner, const struct key_state *key, event_time time) {
    if (key->monitor && monitor_holds_later(key->monitor, time)) return false;
    return (key_is_behind(key) && time >= key->clock->own) || !runs_hold_later(runner, key_runs(key), time);
}

/* True if it has ended a run. */
static bool feed_in_order(struct matcher *matcher, struct version *version, const struct routed_key *routed,
                          struct key_state *key, uint64_t gates) {
    struct key_clock clock = {matcher->work.event->time, matcher->work.evaluator->delivered};
    if (key && runs_prepare_set_back(matcher->runner, key_runs(key), key) && !survives(matcher, key))
        key = NULL;
    matcher->work.evaluator->now = clock.own;
    if (key) key = move_clock(matcher, key, clock);
    if (!(gates & gates_wanted(version, key))) return false;
    late_guards_recall(matcher->late_guards, version, (struct text){routed->text, routed->size}, clock);
    if (!key) {
        key = keys_make(matcher->store, version, (struct text){routed->text, routed->size}, routed->hash);
        key_set_clock(&matcher->work.pool, key, clock);
    }
    trace(matcher, version, key_name(key), TRACE_SET_BACK);
    uint64_t before = version->run_count;
    feed_key(matcher, key, gates, true);
    return version->run_count < before;
}

/* True if the rule has had a use for it. */
static bool feed_out_of_order(struct matcher *matcher, struct key_state *key, uint64_t gates) {
    struct evaluator *evaluator = matcher->work.evaluator;
    const struct version *version = key->version;
    trace(matcher, version, key_name(key), TRACE_OUT_OF_ORDER);
    evaluator->now = key_time(key, evaluator->delivered);
    bool is_used = key->monitor && monitor_insert(&matcher->reporter, key);
    evaluator->event = matcher->work.event;
    if (version->plan.has_one_step) {
        runs_feed(matcher->runner, key_runs(key), gates, key);
        is_used = true;
    } else if (version->has_pattern) {
        is_used |= runs_end_forbidden(matcher->runner, key_runs(key), gates, key);
    }
    put_or_delete(matcher, key);
    return is_used;
}

void feed_late(struct matcher *matcher, struct version *version, const struct routed_key *routed,
               uint64_t gates) {
    struct workspace *work = &matcher->work;
    struct text name = {routed->text, routed->size};
    work->evaluator->now = work->event->time;
    if (!is_visible(work, version, true)) return;
    struct key_state *key = keys_get(matcher->store, version, name, routed->hash, ANY_GATES);
    work->evaluator->window = key ? monitor_window(key->monitor) : NULL;
    bool is_done_with = retract(matcher, version, name, key, gates) && !(gates & version->plan.start_gates);
    if (key) work->evaluator->now = key_time(key, work->evaluator->delivered);
    if (!key || is_in_order(matcher->runner, key, work->event->time)) {
        if (!feed_in_order(matcher, version, routed, key, gates))
            keep_if_guard(matcher, version, name, gates);
    } else if (!feed_out_of_order(matcher, key, gates) && !is_done_with && !version->member.retiring) {
        trace(matcher, version, name, TRACE_UNPLACED);
        matcher->options.on_unplaced(matcher->options.context, version->member.rule, work->event,
                                     work->evaluator->delivered);
    }
}
