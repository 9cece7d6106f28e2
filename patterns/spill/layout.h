/* The inside of this module. The storage has two rows for an entry that has to be found when it is due:
 *
 *     'd' | space | list | due | name         →  value
 *     'n' | space | 0 | hash | name           →  list | due
 *
 * The value lies with the time, because most such entries are read only then, and are read in sequence. A
 * silent entry has one row, in the generation of those that are due at about the same time:
 *
 *     'n' | space | generation | hash | name  →  list | due | value
 *
 * It stays after it is due, until its whole generation is deleted as one range. Numbers in keys are
 * big-endian, so that they sort. A hash starts with its key group. */
#ifndef WEIR_PATTERNS_SPILL_LAYOUT_H
#define WEIR_PATTERNS_SPILL_LAYOUT_H

#include <endian.h>

#include "patterns/spill/bloom.h"
#include "patterns/spill/entries.h"

enum { BY_DUE = 'd', BY_NAME = 'n', BY_DUE_BYTES = 14, BY_NAME_BYTES = 21, NO_GENERATION = 0 };
static const uint64_t SIGN = UINT64_C(1) << 63;

struct generation {
    uint64_t number;
    uint64_t count, cold; /* With those that are past their time. */
    event_time first_due, last_due;
};

struct entries {
    const struct storage *storage;
    uint32_t last_space;
    uint64_t count, cold; /* In all spaces. */
    struct buffer key, place, value;

    /* It has no words while nothing is cold, nor after a restart. Then it tells nothing. */
    struct bloom filter;
    size_t filter_bytes_max;
    uint64_t filter_room; /* How many more it takes before it is made anew. */
    bool is_filling;
    struct bloom next_filter;
    struct buffer next_row; /* The first that the next filter lacks. */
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

/* ---- rows.c */

/* These two replace the contents of `out`, and return them. */
struct text row_by_due(struct buffer *out, uint32_t space, struct entry_place place, struct text name);
struct text row_by_name(struct buffer *out, uint32_t space, uint64_t generation, uint64_t hash,
                        struct text name);
/* Given the hash and the name, it fills in the rest. */
bool rows_get(struct entries *entries, const struct space *space, uint64_t generation, struct entry *entry);
void rows_visit_by_name(struct entries *entries, const struct space *space, struct text from,
                        struct text until, entry_visitor *visit, void *context);
void rows_visit_by_due(struct entries *entries, const struct space *space, struct text from,
                       struct text until, entry_visitor *visit, void *context);

/* ---- generations.c */

static inline struct generation *generation_at(const struct space *space, size_t index) {
    return &g_array_index(space->generations, struct generation, index);
}

static inline size_t generations_count(const struct space *space) {
    return space->generations ? space->generations->len : 0;
}

/* NULL if the space has none for that time. */
struct generation *generation_of(const struct space *space, event_time due);
/* Counts one more entry, and returns its generation's number. */
uint64_t generations_add(struct space *space, event_time due);
void generations_save(const struct space *space, struct buffer *out);
void generations_load(struct space *space, struct wire *wire);

/* ---- filter.c */

/* For an entry that has become cold, after the count. */
void filter_add(struct entries *entries, uint32_t space, uint64_t hash);
/* For when entries have become cold unseen, or none is cold any more. */
void filter_reset(struct entries *entries);
/* True if there is more to do. */
bool filter_fill(struct entries *entries);

#endif
