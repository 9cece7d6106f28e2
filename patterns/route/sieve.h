/* Finds, among many gates, the few that an event's field may pass. Each sieve is for one field, and may give
 * gates that then fail their tests, or give one twice. */
#ifndef WEIR_PATTERNS_ROUTE_SIEVE_H
#define WEIR_PATTERNS_ROUTE_SIEVE_H

#include "base/containers/table.h"
#include "base/memory/arena.h"
#include "base/text/text.h"

struct gate;

/* Gates that need a number between two bounds, by their lower one. */
struct band {
    double low, high;
    double highest; /* Of this band and all before it. */
    const struct gate *gate;
};

struct bands {
    struct band *items;
    size_t count;
};

void bands_add(struct bands *bands, struct arena *arena, struct band band);
/* After the last is added. */
void bands_sort(struct bands *bands);
/* How many start at or below the number. Going back from there, none holds it once `highest` is below it. */
size_t bands_up_to(const struct bands *bands, double number);

/* Gates that need a text to contain something, by the last four bytes of that. */
enum { GRAM_BYTES = 4, GRAM_FILTER_BITS = 14 };

struct gram {
    const struct gate *gate;
};

struct grams {
    uint8_t filter[(1 << GRAM_FILTER_BITS) / 8];
    struct table by_hash; /* Of struct gram. */
};

static inline uint64_t gram_hash(const char *bytes) {
    uint32_t gram = 0;
    memcpy(&gram, bytes, sizeof gram);
    return gram * UINT64_C(0x9E3779B97F4A7C15) >> 24;
}

static inline size_t gram_bit(uint64_t hash) {
    return hash >> (40 - GRAM_FILTER_BITS);
}

/* The literal has at least GRAM_BYTES. */
void grams_add(struct grams *grams, struct arena *arena, struct text literal, const struct gate *gate);

#endif
