/* The filter of cold entries. Nothing can be taken out of it, so when it is full the next one is made from
 * the rows by name. That is done a little at a time, as it is after a restart. */
#include <stdlib.h>

#include "patterns/spill/layout.h"

enum { WORDS_MIN = 4096, GROWTH = 6, ROWS_AT_ONCE = 8192 };

static uint64_t hash_in_space(uint32_t space, uint64_t hash) {
    return hash + space * UINT64_C(0xD6E8FEB86659FD93);
}

static struct bloom make_filter(const struct entries *entries) {
    size_t words =
        MIN(GROWTH * entries->count / BLOOM_HASHES_PER_WORD, entries->filter_bytes_max / sizeof(uint64_t));
    words = CLAMP(words, WORDS_MIN, UINT32_MAX);
    return (struct bloom){alloc_zeroed(words, sizeof(uint64_t)), words};
}

static void use_filter(struct entries *entries, struct bloom filter) {
    free(entries->filter.words);
    entries->filter = filter;
    entries->filter_room =
        MAX(filter.word_count * BLOOM_HASHES_PER_WORD, 2 * entries->count) - entries->count;
    entries->next_filter = (struct bloom){0};
    entries->next_row.size = 0;
}

void filter_reset(struct entries *entries) {
    free(entries->next_filter.words);
    use_filter(entries, (struct bloom){0});
    entries->is_filling = entries->cold > 0;
}

void filter_add(struct entries *entries, uint32_t space, uint64_t hash) {
    if (!entries->filter.words && !entries->is_filling) use_filter(entries, make_filter(entries));
    if (entries->filter.words) bloom_add(&entries->filter, hash_in_space(space, hash));
    if (entries->next_filter.words) bloom_add(&entries->next_filter, hash_in_space(space, hash));
    if (!entries->is_filling) entries->is_filling = !entries->filter_room--;
}

bool entries_may_be_cold(const struct entries *entries, const struct space *space, uint64_t hash) {
    return space_cold(space) &&
           (!entries->filter.words || bloom_may_have(&entries->filter, hash_in_space(space->number, hash)));
}

void entries_prefetch(const struct entries *entries, const struct space *space, uint64_t hash) {
    if (entries->filter.words) prefetch(bloom_word(&entries->filter, hash_in_space(space->number, hash)));
}

size_t entries_bytes(const struct entries *entries) {
    return (entries->filter.word_count + entries->next_filter.word_count) * sizeof(uint64_t);
}

struct filling {
    struct entries *entries;
    size_t left;
};

static bool add_row(void *context, struct text key, struct text value) {
    (void)value;
    struct filling *filling = context;
    struct entries *entries = filling->entries;
    entries->is_filling = !filling->left--;
    if (entries->is_filling) {
        buffer_add_text(&entries->next_row, key);
    } else if (key.size >= BY_NAME_BYTES) {
        bloom_add(&entries->next_filter, hash_in_space((uint32_t)get_big_endian(key.data + 1, 4),
                                                       get_big_endian(key.data + BY_NAME_BYTES - 8, 8)));
    }
    return !entries->is_filling;
}

bool filter_fill(struct entries *entries) {
    if (!entries->is_filling) return false;
    if (!entries->next_filter.words) entries->next_filter = make_filter(entries);
    struct buffer from = entries->next_row;
    entries->next_row = (struct buffer){0};
    if (!from.size) buffer_add_char(&from, BY_NAME);
    entries->is_filling = false;
    entries->storage->scan(entries->storage->map, buffer_text(&from), (struct text){&(char){BY_NAME + 1}, 1},
                           add_row, &(struct filling){entries, ROWS_AT_ONCE});
    buffer_fini(&from);
    if (!entries->is_filling) use_filter(entries, entries->next_filter);
    return entries->is_filling;
}
