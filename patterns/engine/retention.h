/* What the matcher retains of a key for a fixed time, in case an event comes late: absences and guards.
 * An item never changes. The oldest leave memory first, so those of a key that are in memory are its latest.
 */
#ifndef WEIR_PATTERNS_ENGINE_RETENTION_H
#define WEIR_PATTERNS_ENGINE_RETENTION_H

#include "patterns/engine/version.h"

/* The first member of an item. */
struct retained {
    struct version *version;
    struct text key;
    event_time delivered;
    struct retained *earlier, *later; /* Those of the same version and key that are in memory. */

    /* The retention's own. */
    uint64_t hash, number : 63, is_stored : 1;
    GList link;
};

struct retention_type {
    enum version_space space;
    event_time span; /* From an item's delivery. */
    void (*encode)(void *context, const struct retained *item, struct buffer *out);
    /* Makes an item that starts with the model, with a copy of its key. NULL if it fails the wire. */
    struct retained *(*decode)(void *context, const struct retained *model, struct wire *wire);
    void (*free)(void *context, struct retained *item);
    bool adds_within; /* To the span: that of the item's rule, up to a year. */
};

struct retention;

/* Borrows them all. `context` is for the type's functions. */
struct retention *retention_new(const struct retention_type *type, void *context, struct entries *entries,
                                struct pool *pool);
void retention_free(struct retention *retention);
void retention_configure(const struct retention *retention, struct version *version);

/* Takes the item over. It must have been delivered no earlier than the others of its version. */
void retention_add(struct retention *retention, struct retained *item);
void retention_remove(struct retention *retention, struct retained *item);
/* The key's latest in memory, or NULL. */
struct retained *retention_latest(const struct retention *retention, const struct version *version,
                                  struct text key);
/* Whether the key may have some that are not in memory. */
bool retention_may_have_cold(const struct retention *retention, const struct version *version,
                             struct text key);
/* Brings those of the key into memory that were delivered at that time or later. */
void retention_load(struct retention *retention, struct version *version, struct text key, event_time since);
/* Whether its span is over at that time, although it may not have been removed yet. */
bool retention_has_expired(const struct retention *retention, const struct retained *item, event_time time);

/* Frees those whose span is over. */
void retention_expire(struct retention *retention, event_time time);
/* Deletes most of those from the storage. */
void retention_tidy(struct retention *retention, struct version *version);
void retention_clear(struct retention *retention, struct version *version);

size_t retention_count_unwritten(const struct retention *retention);
/* Puts at most so many into the storage, and returns how many it did. */
size_t retention_write(struct retention *retention, size_t most);
/* Leaves the oldest to the storage alone. False if there is none. */
bool retention_evict(struct retention *retention);

/* For what is taken over from another storage: the number that makes an item's name unique. */
uint64_t retention_last_number(const struct retention *retention);
void retention_number_after(struct retention *retention, uint64_t number);

#endif
