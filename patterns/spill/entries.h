/* A matcher's state as its storage has it. An entry is what one version of a rule holds for one name. It can
 * be found by that name and, unless it is silent, in the order of the time at which it is due.
 *
 * An entry is cold if the matcher has no copy of it in memory. A filter tells most other names apart from
 * those of cold entries, so that the storage is seldom asked in vain. */
#ifndef WEIR_PATTERNS_SPILL_ENTRIES_H
#define WEIR_PATTERNS_SPILL_ENTRIES_H

#include <glib.h>

#include "base/time/event_time.h"
#include "base/value/wire.h"
#include "patterns/spill/storage.h"

/* The entries of a space are in one of these lists. Checkpoints hold the numbers. */
enum entry_list {
    LIST_KEYS,
    LIST_INCIDENTS, /* Keys with an open incident. */
    LIST_QUEUED,    /* Keys with a match in their skip queue. */
    LIST_SILENT,    /* What is simply forgotten when it is due. */
    LIST_COUNT
};

struct entry_place {
    event_time due;
    enum entry_list list;
};

struct entry {
    uint64_t hash; /* Of the name without its suffix. */
    struct text name;
    struct entry_place place;
    struct text value;
};

/* The entries of one version and one kind. Its owner zeroes it and sets the first two members. */
struct space {
    /* Of every name, if all entries are silent. Those whose names differ only there can be found together. */
    uint32_t suffix_size;
    event_time span; /* From when a silent entry arises until it is due. */

    uint32_t number; /* Zero until it has an entry. */
    GArray *generations;
    uint64_t generation_width;
    event_time expired;
    struct {
        uint64_t count, cold;
        /* No cold entry comes before this time and name. */
        event_time next_due;
        struct buffer next_name;
    } lists[LIST_COUNT];
};

/* Leaves it empty, and the storage as it is. */
void space_fini(struct space *space);

/* It counts some silent entries that are past their time. */
static inline uint64_t space_cold(const struct space *space) {
    uint64_t cold = 0;
    for (size_t i = 0; i < LIST_COUNT; i++) cold += space->lists[i].cold;
    return cold;
}

/* When the first cold entry of the list is due, or TIME_MAX. It may be early. */
static inline event_time space_next_due(const struct space *space, enum entry_list list) {
    return space->lists[list].cold ? space->lists[list].next_due : TIME_MAX;
}

/* The cold silent entries that are due after that time, as if those of a generation were evenly spread. */
uint64_t space_estimate_silent(const struct space *space, event_time time);

struct entries;

/* Borrows the storage. */
struct entries *entries_new(const struct storage *storage, size_t filter_bytes_max);
void entries_free(struct entries *entries);
/* True until the first entry is put or restored. */
bool entries_are_unused(const struct entries *entries);
/* Those of its filter. */
size_t entries_bytes(const struct entries *entries);

/* `old` is where the name has its entry so far, or NULL, as it must be for a silent one. These two are not
 * for a cold entry. */
void entries_put(struct entries *entries, struct space *space, const struct entry *entry,
                 const struct entry_place *old);
/* These three need no value. */
void entries_remove(struct entries *entries, struct space *space, const struct entry *entry);
void entries_mark_cold(struct entries *entries, struct space *space, const struct entry *entry);
void entries_mark_hot(struct entries *entries, struct space *space, const struct entry *entry);
/* Deletes all its entries. */
void entries_drop(struct entries *entries, struct space *space);

/* For a hash that is soon to be tested, or marked as cold. */
void entries_prefetch(const struct entries *entries, const struct space *space, uint64_t hash);
bool entries_may_be_cold(const struct entries *entries, const struct space *space, uint64_t hash);
/* Given the hash and the name of an entry that is not hot, it fills in the rest. It passes over a silent one
 * that is due by that time. The value lasts until the next call. */
bool entries_get(struct entries *entries, const struct space *space, event_time time, struct entry *entry);

/* The entry lasts for the call, and may be a hot one. Returns whether to go on. */
typedef bool entry_visitor(void *context, const struct entry *entry);

/* Those whose names are this one and a suffix from `from` to before `until`, in that order. */
void entries_visit_suffixed(struct entries *entries, const struct space *space, struct text name,
                            struct text from, struct text until, entry_visitor *visit, void *context);
void entries_visit_silent(struct entries *entries, const struct space *space, entry_visitor *visit,
                          void *context);
/* All cold entries of these lists and those between them, as they are when it begins. Not for silent ones,
 * nor is the next. */
void entries_visit(struct entries *entries, const struct space *space, enum entry_list first,
                   enum entry_list last, entry_visitor *visit, void *context);
/* Visits so many of the list's next entries. The visitor must make no entry cold,
 * and must leave the one that it is given cold only if it returns false. */
void entries_take_next(struct entries *entries, struct space *space, enum entry_list list, size_t most,
                       entry_visitor *visit, void *context);
/* Deletes most silent entries that are due by that time, and all if none is due later. */
void entries_expire(struct entries *entries, struct space *space, event_time time);
/* The exact count that space_estimate_silent() stands for. It may have to read many entries. */
uint64_t entries_count_silent(struct entries *entries, const struct space *space, event_time time,
                              entry_visitor *is_hot, void *context);

/* Reports damage unless the condition holds, which it returns. */
bool entries_expect(const struct entries *entries, bool condition);
/* Does some milliseconds of the work that can wait. True if there is more. */
bool entries_tidy(struct entries *entries);

/* ---- What a checkpoint holds beside the storage. All that is loaded is cold. */

void entries_save(const struct entries *entries, struct buffer *out);
void entries_load(struct entries *entries, struct wire *wire);
void space_save(const struct space *space, struct buffer *out);
/* It can then be visited. */
void space_load(struct space *space, struct wire *wire);
/* Gives an empty space the entries of one that has been loaded, which is left empty. */
void entries_adopt(struct entries *entries, struct space *space, struct space *loaded);

#endif
