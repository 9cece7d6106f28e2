/* The matches that ended in an absence, such as `order then not payment`. Each is kept for a day after its
 * alert, so that a late event can take the alert back. One that was withheld is kept too, with no receipt,
 * since its alert is due if the one that withheld it is taken back. */
#ifndef WEIR_PATTERNS_ENGINE_ABSENCES_H
#define WEIR_PATTERNS_ENGINE_ABSENCES_H

#include "patterns/engine/keys.h"
#include "patterns/engine/matcher.h"

struct absence {
    struct version *version;
    struct trail *trail; /* It holds a reference. */
    event_time time, delivered;
    uint64_t incident;  /* The hash of the memo of the incident that it opened or is owed, or 0. */
    bool is_superseded; /* The key has had a later alert that is no absence. */
    struct text key, receipt;
    struct absence *earlier, *later; /* Of the same version and key, by `delivered`. */

    /* The store's own. */
    uint64_t hash;
    GList link;
};

struct absences;

struct absences *absences_new(struct pool *pool);
void absences_free(struct absences *absences);
/* Copies the model's texts, and takes a reference to its trail. */
void absences_add(struct absences *absences, struct absence model);
void absences_remove(struct absences *absences, struct absence *absence);
/* NULL if the key has none. */
struct absence *absences_latest(const struct absences *absences, const struct version *version,
                                struct text key);
/* Whether it is a day old at that time, although it may not have been removed yet. */
bool absence_has_expired(const struct absence *absence, event_time time);
void absences_expire(struct absences *absences, event_time time);
/* Removes those of the version. */
void absences_clear(struct absences *absences, const struct version *version);
/* NULL if there is none. The rest follow from its `link`. */
struct absence *absences_oldest(const struct absences *absences);

#endif
