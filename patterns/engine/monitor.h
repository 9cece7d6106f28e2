/* A key's monitor is all that it has besides runs: its window, how its `when` and `resolve when` stand, its
 * suppression and its incident. Every alert passes through here on its way to the handler. */
#ifndef WEIR_PATTERNS_ENGINE_MONITOR_H
#define WEIR_PATTERNS_ENGINE_MONITOR_H

#include "patterns/engine/absences.h"
#include "patterns/engine/keys.h"
#include "patterns/engine/matcher.h"

/* What the monitors of one matcher share. */
struct reporter {
    struct workspace *work;
    struct key_store *store;
    const struct matcher_options *options;
    struct retention *absences;
    struct buffer memo, receipt;
};

/* The rule's monitor for a key that begins at `now`. */
struct monitor *monitor_new(struct pool *pool, const struct rule *rule, event_time now);
void monitor_free(struct pool *pool, struct key_state *key);

/* Takes the current event before the runs do. One that is not real stays out of the window. */
void monitor_feed(struct reporter *reporter, struct key_state *key, bool is_real);
/* Whether it has had an event after that time. */
bool monitor_holds_later(const struct monitor *monitor, event_time time);
/* For a current event that is earlier than one that the key holds. False unless the window's span has room
 * for it. */
bool monitor_insert(struct reporter *reporter, struct key_state *key);
/* Takes back the alert of an absence, and with it the suppression and the incident that it began, so that the
 * absences that those withheld are reported. `key` may be NULL. */
void monitor_retract(struct reporter *reporter, struct key_state *key, const struct absence *absence);
/* At the evaluator's time, before the runs expire. `may_get_events` tells that events of that time may
 * follow. */
void monitor_expire(struct reporter *reporter, struct key_state *key, bool may_get_events);
/* The time for whose end it waits, by the key's clock, or TIME_MAX. Accepts NULL. */
event_time monitor_instant(const struct monitor *monitor);
/* For a key that has waited for the end of the evaluator's time. */
void monitor_end_instant(struct reporter *reporter, struct key_state *key);
/* Takes a run's result to the handler, withheld or not. The key need have no monitor. */
void monitor_report(struct reporter *reporter, struct key_state *key, const struct run_result *result);
/* Resolves the incident of a key that is about to be dropped. The key need have no monitor. */
void monitor_abandon(struct reporter *reporter, struct key_state *key, enum resolve_reason reason,
                     bool is_in_turn);
/* Gives the new version what it can use of the old key's window, suppression and incident. */
void monitor_inherit(struct reporter *reporter, struct key_state *key, struct version *heir);

event_time monitor_deadline(const struct key_state *key);
bool monitor_is_needed(const struct key_state *key);
/* Whether it has an alert to send, once enough time has passed. */
bool monitor_is_pending(const struct monitor *monitor);
/* The memo of the alert that opened it; empty if none is open. */
struct text monitor_incident(const struct monitor *monitor);
/* NULL if there is none. Accepts NULL, as does the next. */
struct window *monitor_window(const struct monitor *monitor);
/* The second reads what the first has fetched. */
void monitor_prefetch(const struct key_state *key);
void monitor_prefetch_window(const struct key_state *key);

void monitor_encode(const struct monitor *monitor, const struct event_codec *events, struct buffer *out);
/* Reads the rest of the wire. `format` is the checkpoint's. */
struct monitor *monitor_decode(struct workspace *work, const struct rule *rule, struct wire *wire,
                               const struct event_loader *events, unsigned format);

#endif
