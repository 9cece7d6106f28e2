/* What Alertmanager should know: the latest alert for each set of labels, with its times. Alertmanager keeps
 * alerts in memory only, so one stays here until it has ended and some minutes more.
 *
 * Alerts are numbered in the order in which they enter the outbox. An alert's times are fixed when it is
 * delivered, and only then can it be repeated. It loses its number as soon as one with the same labels is
 * added, so no repeat can undo a later alert. If that one may be retracted, it is kept to take its place
 * again.
 *
 *     1 . 3 4 . 6 | 7 . 9      a dot is an alert that was replaced or forgotten
 *       delivered | in the outbox
 */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_FIRING_H
#define WEIR_CEP_SINKS_ALERTMANAGER_FIRING_H

#include "cep/sinks/alertmanager/labels.h"
#include "connectors/sink/delivery.h"

enum selection {
    SELECT_FIRING = 1,
    SELECT_JUST_ENDED = 2, /* In the last five minutes. */
    SELECT_LONG_ENDED = 4, /* Earlier, but a server that missed the end may still have it firing. */
    SELECT_ALL = 7
};

struct firing;

/* It starts with what the restored checkpoint holds. Borrows its arguments. NULL on failure. */
struct firing *firing_new(struct delivery_context *delivery, const struct labels *labels, event_time expiry,
                          struct error *err);
/* Accepts NULL. */
void firing_free(struct firing *firing);
void firing_save(const struct firing *firing, struct checkpoint *checkpoint);

/* Adds to the outbox what then stands for the alert's labels, unless it ends an alert that is not known. */
void firing_add(struct firing *firing, const struct sink_record *alert);
/* The number of the last alert that has left the outbox. */
uint64_t firing_last(const struct firing *firing);
/* A server has taken the alerts up to `last`, if any, which were written as of `written_at`. */
void firing_delivered(struct firing *firing, uint64_t last, event_time written_at);
/* No server will take the oldest alert of the outbox. */
void firing_refused(struct firing *firing, const char *why);
/* Empties the outbox. The starts and ends of incidents in it are repeated like delivered ones. */
void firing_skip(struct firing *firing);
/* While it is set, a selection of only ended alerts leaves out those that were delivered before. */
void firing_withhold(struct firing *firing, bool withhold);
/* Forgets what no server needs any more. */
void firing_tidy(struct firing *firing);
/* Before each attempt while no server answers: puts off the end of alerts that may have notified nobody. */
void firing_prolong(struct firing *firing);

void firing_write_undelivered(struct firing *firing, struct buffer *out, uint64_t number, struct text body,
                              event_time written_at);
/* The number of the first selected alert after `after`, or 0 if there is none up to `last`. */
uint64_t firing_next(const struct firing *firing, uint64_t after, uint64_t last, enum selection selection);
/* For a number that firing_next() has just given. */
void firing_write(struct firing *firing, struct buffer *out, uint64_t number);

#endif
