#include "patterns/route/sieve.h"

#include <stdlib.h>

void bands_add(struct bands *bands, struct arena *arena, struct band band) {
    bands->items = arena_extend(arena, bands->items, bands->count, sizeof band);
    bands->items[bands->count++] = band;
}

static int by_low(const void *left, const void *right) {
    const struct band *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

void bands_sort(struct bands *bands) {
    if (bands->count) qsort(bands->items, bands->count, sizeof *bands->items, by_low);
    for (size_t i = 0; i < bands->count; i++) {
        struct band *band = &bands->items[i];
        band->highest = i && band[-1].highest > band->high ? band[-1].highest : band->high;
    }
}

size_t bands_up_to(const struct bands *bands, double number) {
    size_t low = 0;
    for (size_t left = bands->count; left;) {
        size_t half = left / 2;
        bool is_below = bands->items[low + half].low <= number;
        low += is_below ? half + 1 : 0;
        left = is_below ? left - half - 1 : half;
    }
    return low;
}

void grams_add(struct grams *grams, struct arena *arena, struct text literal, const struct gate *gate) {
    uint64_t hash = gram_hash(literal.data + literal.size - GRAM_BYTES);
    grams->filter[gram_bit(hash) / 8] |= 1U << gram_bit(hash) % 8;
    table_add(&grams->by_hash, hash, arena_copy(arena, &(struct gram){gate}, sizeof(struct gram)));
}
