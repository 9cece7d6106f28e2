#include "patterns/route/substrings.h"

#include <glib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"

enum { LONG_GRAM_BYTES = 4, FILTER_ORDER = 15 };

struct substring {
    struct text text;
    uint32_t number, gram_at;
    bool caseless;
    const struct substring *next; /* With the same gram. */
};

struct chain {
    const struct substring *first;
    size_t count;
};

struct grams {
    struct table chains;
    uint64_t filter[(1 << FILTER_ORDER) / 64];
};

struct substrings {
    struct arena *arena;
    struct table by_text;
    uint32_t count;
    struct grams *longer, *shorter; /* NULL while empty. Short grams occur often, and are a last resort. */
};

/* Letters of either case give one hash. */
static inline uint64_t gram_hash(const char *bytes, size_t width) {
    uint16_t head = 0;
    uint32_t gram = 0;
    if (width == sizeof gram) {
        memcpy(&gram, bytes, sizeof gram);
    } else {
        memcpy(&head, bytes, sizeof head);
        gram = head | (uint32_t)(unsigned char)bytes[2] << 16;
    }
    return (uint32_t)((gram | 0x20202020U) * 0x9E3779B1U);
}

static inline size_t filter_bit(uint64_t hash) {
    return hash >> (32 - FILTER_ORDER);
}

/* A table goes by the low bits, and those of a product are poorly mixed. */
static uint64_t chain_hash(uint64_t hash) {
    return hash ^ hash >> 16;
}

static struct chain *chain_for(const struct grams *grams, uint64_t hash) {
    size_t at = table_first(&grams->chains, chain_hash(hash));
    return table_next(&grams->chains, chain_hash(hash), &at);
}

static void release_substrings(void *self) {
    struct substrings *substrings = self;
    table_fini(&substrings->by_text);
    if (substrings->longer) table_fini(&substrings->longer->chains);
    if (substrings->shorter) table_fini(&substrings->shorter->chains);
}

struct substrings *substrings_new(struct arena *arena) {
    struct substrings *substrings = arena_alloc(arena, sizeof *substrings);
    substrings->arena = arena;
    arena_own(arena, substrings, release_substrings);
    return substrings;
}

/* The gram that the fewest others are filed under. Later ones are preferred: paths and names start alike. */
static uint32_t choose_gram(const struct grams *grams, struct text text, size_t width) {
    size_t best = 0, fewest = SIZE_MAX;
    for (size_t at = text.size - width + 1; fewest && at--;) {
        const struct chain *chain = chain_for(grams, gram_hash(text.data + at, width));
        size_t count = chain ? chain->count : 0;
        if (count >= fewest) continue;
        fewest = count;
        best = at;
    }
    return (uint32_t)best;
}

static void add_under_gram(struct substrings *substrings, struct substring *substring) {
    bool is_long = substring->text.size >= LONG_GRAM_BYTES;
    size_t width = is_long ? LONG_GRAM_BYTES : SUBSTRING_BYTES_MIN;
    struct grams **place = is_long ? &substrings->longer : &substrings->shorter;
    if (!*place) *place = arena_alloc(substrings->arena, sizeof **place);
    struct grams *grams = *place;

    substring->gram_at = choose_gram(grams, substring->text, width);
    uint64_t hash = gram_hash(substring->text.data + substring->gram_at, width);
    struct chain *chain = chain_for(grams, hash);
    if (!chain) {
        chain = arena_alloc(substrings->arena, sizeof *chain);
        table_add(&grams->chains, chain_hash(hash), chain);
        grams->filter[filter_bit(hash) / 64] |= UINT64_C(1) << filter_bit(hash) % 64;
    }
    substring->next = chain->first;
    *chain = (struct chain){substring, chain->count + 1};
}

uint32_t substrings_add(struct substrings *substrings, struct text text, bool caseless) {
    INVARIANT(text.size >= SUBSTRING_BYTES_MIN);
    uint64_t hash = hash_bytes(text.data, text.size) + caseless;
    struct substring *substring = table_find_text(&substrings->by_text, hash, text);
    if (substring) return substring->number;
    substring = arena_alloc(substrings->arena, sizeof *substring);
    *substring = (struct substring){.text = text, .number = substrings->count++, .caseless = caseless};
    table_add(&substrings->by_text, hash, substring);
    add_under_gram(substrings, substring);
    return substring->number;
}

struct hits hits_new(const struct substrings *substrings, struct arena *arena) {
    return (struct hits){.numbers = arena_alloc(arena, substrings->count * sizeof(uint32_t)),
                         .has = arena_alloc(arena, substrings->count * sizeof(bool))};
}

static inline char lower(char c) {
    return (char)(c | (c >= 'A' && c <= 'Z') << 5);
}

static bool starts_at(const struct substring *substring, const char *start) {
    if (!substring->caseless) return memcmp(start, substring->text.data, substring->text.size) == 0;
    for (size_t i = 0; i < substring->text.size; i++) {
        if (lower(start[i]) != lower(substring->text.data[i])) return false;
    }
    return true;
}

/* Out of line, so that the loop of the pass keeps its registers. */
__attribute__((noinline)) static void try_chain(const struct grams *grams, uint64_t hash, struct text text,
                                                size_t at, struct hits *hits) {
    const struct chain *chain = chain_for(grams, hash);
    for (const struct substring *substring = chain ? chain->first : NULL; substring;
         substring = substring->next) {
        if (hits->has[substring->number] || at < substring->gram_at) continue;
        size_t start = at - substring->gram_at;
        if (substring->text.size > text.size - start || !starts_at(substring, text.data + start)) continue;
        hits->has[substring->number] = true;
        hits->numbers[hits->count++] = substring->number;
    }
}

static inline void pass(const struct grams *grams, size_t width, struct text text, struct hits *hits) {
    if (!grams || text.size < width) return;

#pragma GCC unroll 4
    for (size_t at = 0; at <= text.size - width; at++) {
        uint64_t hash = gram_hash(text.data + at, width);
        if (G_UNLIKELY(grams->filter[filter_bit(hash) / 64] >> filter_bit(hash) % 64 & 1))
            try_chain(grams, hash, text, at, hits);
    }
}

void substrings_find(const struct substrings *substrings, struct text text, struct hits *hits) {
    while (hits->count) hits->has[hits->numbers[--hits->count]] = false;
    pass(substrings->longer, LONG_GRAM_BYTES, text, hits);
    pass(substrings->shorter, SUBSTRING_BYTES_MIN, text, hits);
}
