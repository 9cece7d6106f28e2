/* The inside of this module. The storage has two rows for each entry:
 *
 *     'd' | space | list | due | name   →  value
 *     'n' | hash | space | name         →  list | due
 *
 * Numbers in keys are big-endian, so that they sort. The value lies with the time, because most entries are
 * read only when they are due, and are then read in sequence. A hash starts with its key group. */
#ifndef WEIR_PATTERNS_SPILL_LAYOUT_H
#define WEIR_PATTERNS_SPILL_LAYOUT_H

#include <endian.h>
#include <glib.h>

#include "patterns/spill/bloom.h"
#include "patterns/spill/entries.h"

enum { BY_DUE = 'd', BY_NAME = 'n', BY_DUE_BYTES = 14, BY_NAME_BYTES = 13 };

struct dropped_space {
    uint32_t number, suffix_size;
};

struct entries {
    const struct storage *storage;
    uint32_t last_space;
    uint64_t count, cold; /* In all spaces but those that are dropped. */
    struct buffer key, place, value;

    GArray *dropped;
    struct buffer dropped_next; /* The row of the first of them to delete next, if it is known. */

    /* It has no words while nothing is cold. While it is being filled from the rows by name, it tells nothing
     * of the hashes from `unfiltered` on. */
    struct bloom filter;
    size_t filter_bytes_max;
    uint64_t filter_room; /* How many more it takes before it is made anew. */
    bool is_filling;
    uint64_t unfiltered;
};

static inline void put_big_endian(struct buffer *out, uint64_t number, size_t size) {
    number = htobe64(number);
    buffer_add(out, (char *)(&number + 1) - size, size);
}

static inline uint64_t get_big_endian(const char *bytes, size_t size) {
    uint64_t number = 0;
    memcpy((char *)(&number + 1) - size, bytes, size);
    return be64toh(number);
}

/* These two replace the contents of `out`, and return them. */
struct text row_by_due(struct buffer *out, uint32_t space, struct entry_place place, struct text name);
struct text row_by_name(struct buffer *out, uint32_t space, uint64_t hash, struct text name);
/* False, with the damage reported, if the row by time is too short. */
bool entry_of_row(const struct entries *entries, uint32_t suffix_size, struct text key, struct text value,
                  struct entry *entry);
void remove_rows(struct entries *entries, uint32_t space, const struct entry *entry);

/* ---- filter.c */

/* For an entry that has become cold, after the count. */
void filter_add(struct entries *entries, uint32_t space, uint64_t hash);
/* For when entries have become cold unseen, or none is cold any more. */
void filter_renew(struct entries *entries);
/* True if there is more to do. */
bool filter_fill(struct entries *entries);

#endif
