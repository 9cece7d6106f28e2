#include "patterns/route/needles.h"

#include <glib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"

enum { LONG_GRAM_BYTES = 4, FILTER_ORDER = 15 };

struct needle {
    struct text text;
    uint32_t number, gram_at;
    bool caseless;
    const struct needle *next; /* With the same gram. */
};

struct chain {
    const struct needle *first;
    size_t count;
};

struct grams {
    struct table chains;
    uint64_t filter[(1 << FILTER_ORDER) / 64];
};

struct needles {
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

static void release_needles(void *self) {
    struct needles *needles = self;
    table_fini(&needles->by_text);
    if (needles->longer) table_fini(&needles->longer->chains);
    if (needles->shorter) table_fini(&needles->shorter->chains);
}

struct needles *needles_new(struct arena *arena) {
    struct needles *needles = arena_alloc(arena, sizeof *needles);
    needles->arena = arena;
    arena_own(arena, needles, release_needles);
    return needles;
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

static void file_needle(struct needles *needles, struct needle *needle) {
    bool is_long = needle->text.size >= LONG_GRAM_BYTES;
    size_t width = is_long ? LONG_GRAM_BYTES : NEEDLE_BYTES_MIN;
    struct grams **place = is_long ? &needles->longer : &needles->shorter;
    if (!*place) *place = arena_alloc(needles->arena, sizeof **place);
    struct grams *grams = *place;

    needle->gram_at = choose_gram(grams, needle->text, width);
    uint64_t hash = gram_hash(needle->text.data + needle->gram_at, width);
    struct chain *chain = chain_for(grams, hash);
    if (!chain) {
        chain = arena_alloc(needles->arena, sizeof *chain);
        table_add(&grams->chains, chain_hash(hash), chain);
        grams->filter[filter_bit(hash) / 64] |= UINT64_C(1) << filter_bit(hash) % 64;
    }
    needle->next = chain->first;
    *chain = (struct chain){needle, chain->count + 1};
}

uint32_t needles_add(struct needles *needles, struct text text, bool caseless) {
    INVARIANT(text.size >= NEEDLE_BYTES_MIN);
    uint64_t hash = hash_bytes(text.data, text.size);
    struct needle *needle = NULL;
    for (size_t at = table_first(&needles->by_text, hash);
         (needle = table_next(&needles->by_text, hash, &at));) {
        if (needle->caseless == caseless && text_equal(needle->text, text)) return needle->number;
    }
    needle = arena_alloc(needles->arena, sizeof *needle);
    *needle = (struct needle){.text = text, .number = needles->count++, .caseless = caseless};
    table_add(&needles->by_text, hash, needle);
    file_needle(needles, needle);
    return needle->number;
}

struct finds finds_new(const struct needles *needles, struct arena *arena) {
    return (struct finds){.numbers = arena_alloc(arena, needles->count * sizeof(uint32_t)),
                          .has = arena_alloc(arena, needles->count * sizeof(bool))};
}

static inline char lower(char c) {
    return (char)(c | (c >= 'A' && c <= 'Z') << 5);
}

static bool starts_at(const struct needle *needle, const char *start) {
    if (!needle->caseless) return memcmp(start, needle->text.data, needle->text.size) == 0;
    for (size_t i = 0; i < needle->text.size; i++) {
        if (lower(start[i]) != lower(needle->text.data[i])) return false;
    }
    return true;
}

/* Out of line, so that the loop of the pass keeps its registers. */
__attribute__((noinline)) static void try_chain(const struct grams *grams, uint64_t hash, struct text text,
                                                size_t at, struct finds *finds) {
    const struct chain *chain = chain_for(grams, hash);
    for (const struct needle *needle = chain ? chain->first : NULL; needle; needle = needle->next) {
        if (finds->has[needle->number] || at < needle->gram_at) continue;
        size_t start = at - needle->gram_at;
        if (needle->text.size > text.size - start || !starts_at(needle, text.data + start)) continue;
        finds->has[needle->number] = true;
        finds->numbers[finds->count++] = needle->number;
    }
}

static inline void pass(const struct grams *grams, size_t width, struct text text, struct finds *finds) {
    if (!grams || text.size < width) return;

#pragma GCC unroll 4
    for (size_t at = 0; at <= text.size - width; at++) {
        uint64_t hash = gram_hash(text.data + at, width);
        if (G_UNLIKELY(grams->filter[filter_bit(hash) / 64] >> filter_bit(hash) % 64 & 1))
            try_chain(grams, hash, text, at, finds);
    }
}

void needles_find(const struct needles *needles, struct text text, struct finds *finds) {
    while (finds->count) finds->has[finds->numbers[--finds->count]] = false;
    pass(needles->longer, LONG_GRAM_BYTES, text, finds);
    pass(needles->shorter, NEEDLE_BYTES_MIN, text, finds);
}
