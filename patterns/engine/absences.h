/* The matches that ended in an absence, such as `order then not payment`. Each is kept for a day after its
 * alert, so that a late event can take the alert back. One that was withheld is kept too, with no receipt,
 * since its alert is due if the one that withheld it is taken back. */
#ifndef WEIR_PATTERNS_ENGINE_ABSENCES_H
#define WEIR_PATTERNS_ENGINE_ABSENCES_H

#include "patterns/engine/retention.h"

struct absence {
    struct retained retained;
    /* It holds a reference. With none, this only notes that the key has had an alert that is no absence. */
    struct trail *trail;
    event_time time;
    uint64_t incident; /* The hash of the memo of the incident that it opened or is owed, or 0. */
    struct text receipt;
};

/* Its context is a struct stored_events. */
extern const struct retention_type absence_type;

/* Copies the model's texts, and takes a reference to its trail. */
void absences_add(struct retention *absences, struct pool *pool, struct absence model);
/* For an alert that is no absence. Only the model's `retained` is used. */
void absences_supersede(struct retention *absences, struct pool *pool, struct retained model);

static inline struct absence *absence_earlier(const struct absence *absence) {
    return (struct absence *)absence->retained.earlier;
}

static inline struct absence *absence_later(const struct absence *absence) {
    return (struct absence *)absence->retained.later;
}

/* Whether the key has had no alert since. */
bool absence_is_latest(const struct absence *absence);

#endif
