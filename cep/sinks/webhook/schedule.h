/* Decides which of an outbox's entries is sent next. An incident has one entry under way at most, and its
 * entries go in order. Higher severities go first, and incidents of one severity take turns.
 *
 * An incident whose attempt has failed stands back, so that an alert which the receiver always fails on holds
 * up only its own incident. */
#ifndef WEIR_CEP_SINKS_WEBHOOK_SCHEDULE_H
#define WEIR_CEP_SINKS_WEBHOOK_SCHEDULE_H

#include "connectors/sink/outbox.h"

struct schedule;

struct schedule *schedule_new(void);
void schedule_free(struct schedule *schedule);

/* It borrows the entry until schedule_finish(). */
void schedule_add(struct schedule *schedule, struct outbox_entry *entry);
/* The entry that is under way from now on, or NULL. While the receiver `is_down`, an incident that has failed
 * is tried only if there is no other, and then without its own wait. */
struct outbox_entry *schedule_take(struct schedule *schedule, event_time now, bool is_down);
/* When the wait of an incident that has failed is over, or TIME_MAX. */
event_time schedule_next_retry(const struct schedule *schedule);

/* One of these three ends an attempt. After the first the entry may leave the outbox, after the second it is
 * sent again at once, and after the third it waits. */
void schedule_finish(struct schedule *schedule, const struct outbox_entry *entry);
void schedule_repeat(struct schedule *schedule, const struct outbox_entry *entry);
void schedule_defer(struct schedule *schedule, const struct outbox_entry *entry, event_time now);

#endif
