/* The filter of cold entries. Nothing can be taken out of it, so when it is full it is made anew, with room
 * for twice the entries that there are. It is filled a little at a time, as it is after a restart. */
#include <stdlib.h>

#include "patterns/spill/layout.h"

enum { WORDS_MIN = 4096, ROWS_AT_ONCE = 16384 };

static uint64_t hash_in_space(uint32_t space, uint64_t hash) {
    return hash + space * UINT64_C(0xD6E8FEB86659FD93);
}

static void make_filter(struct entries *entries) {
    size_t words =
        MIN(2 * entries->count / BLOOM_HASHES_PER_WORD, entries->filter_bytes_max / sizeof(uint64_t));
    words = CLAMP(words, WORDS_MIN, UINT32_MAX);
    entries->filter = (struct bloom){alloc_zeroed(words, sizeof(uint64_t)), words};
    entries->filter_room = MAX(words * BLOOM_HASHES_PER_WORD, 2 * entries->count);
}

void filter_renew(struct entries *entries) {
    free(entries->filter.words);
    entries->filter = (struct bloom){0};
    entries->is_filling = entries->cold > 0;
    entries->unfiltered = 0;
}

void filter_add(struct entries *entries, uint32_t space, uint64_t hash) {
    if (entries->filter.words && !entries->filter_room) filter_renew(entries);
    if (!entries->filter.words) make_filter(entries);
    bloom_add(&entries->filter, hash_in_space(space, hash));
    entries->filter_room--;
}

bool entries_may_be_cold(const struct entries *entries, const struct space *space, uint64_t hash) {
    return space_cold(space) && ((entries->is_filling && hash >= entries->unfiltered) ||
                                 bloom_may_have(&entries->filter, hash_in_space(space->number, hash)));
}

size_t entries_bytes(const struct entries *entries) {
    return entries->filter.word_count * sizeof(uint64_t);
}

struct filling {
    struct entries *entries;
    size_t count;
};

/* It stops between two hashes. */
static bool add_row(void *context, struct text key, struct text value) {
    (void)value;
    struct filling *filling = context;
    struct entries *entries = filling->entries;
    if (key.size < BY_NAME_BYTES) return true;
    uint64_t hash = get_big_endian(key.data + 1, 8);
    entries->is_filling = filling->count++ >= ROWS_AT_ONCE && hash > entries->unfiltered;
    entries->unfiltered = hash;
    bloom_add(&entries->filter, hash_in_space((uint32_t)get_big_endian(key.data + 9, 4), hash));
    entries->filter_room -= entries->filter_room > entries->count / 2;
    return !entries->is_filling;
}

bool filter_fill(struct entries *entries) {
    if (!entries->is_filling) return false;
    if (!entries->filter.words) make_filter(entries);
    entries->is_filling = false;
    entries->storage->scan(entries->storage->map,
                           row_by_name(&entries->key, 0, entries->unfiltered, text_of("")),
                           (struct text){&(char){BY_NAME + 1}, 1}, add_row, &(struct filling){entries, 0});
    return entries->is_filling;
}
