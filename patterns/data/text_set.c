/* A part of a subject is found by hashing it, once for each size that some member has. A filter of bits, with
 * one for each member's first bytes and one for its two ends, spares nearly all of that. A range is found by
 * hashing the address once for each prefix that some member has. */
#include "patterns/data/text_set.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/value/value.h"
#include "patterns/data/network.h"

enum { GRAM_BYTES = 4, FILTER_BITS_EACH = 32, ADDRESS_BITS = 128 };

/* It is made anew when it has no room, which also clears out what has been removed. */
struct part_index {
    size_t *sizes; /* Rising. */
    size_t size_count, size_capacity;
    size_t room; /* For so many more members. */
    unsigned shift;
    uint64_t filter[];
};

struct range_index {
    struct table by_range;
    bool has_prefix[ADDRESS_BITS + 1];
    const struct text *unreadable;
};

static uint64_t hash_of(struct text text) {
    return hash_bytes(text.data, text.size);
}

static bool counts(struct member_filter filter, const struct text *member) {
    return member && (!filter.counts || filter.counts(filter.context, member));
}

/* ---- Parts. */

static uint64_t gram_at(const char *at) {
    uint32_t gram = 0;
    memcpy(&gram, at, GRAM_BYTES);
    return gram;
}

static uint64_t ends_of(struct text text) {
    return (gram_at(text.data) | gram_at(text.data + text.size - GRAM_BYTES) << 32) + text.size;
}

static size_t bit_for(const struct part_index *index, uint64_t word) {
    return word * UINT64_C(0x9E3779B97F4A7C15) >> index->shift;
}

static void set_bit(struct part_index *index, uint64_t word) {
    index->filter[bit_for(index, word) / 64] |= UINT64_C(1) << bit_for(index, word) % 64;
}

static bool has_bit(const struct part_index *index, uint64_t word) {
    return index->filter[bit_for(index, word) / 64] >> bit_for(index, word) % 64 & 1;
}

static void add_part(struct part_index *index, struct text member) {
    size_t at = 0;
    while (at < index->size_count && index->sizes[at] < member.size) at++;
    if (at == index->size_count || index->sizes[at] != member.size) {
        index->sizes = alloc_reserve(index->sizes, &index->size_capacity, index->size_count + 1, sizeof at);
        memmove(index->sizes + at + 1, index->sizes + at, (index->size_count++ - at) * sizeof at);
        index->sizes[at] = member.size;
    }
    index->room--;
    if (member.size < GRAM_BYTES) return;
    set_bit(index, gram_at(member.data));
    set_bit(index, ends_of(member));
}

static void drop_parts(struct text_set *set) {
    if (set->parts) free(set->parts->sizes);
    free(set->parts);
    set->parts = NULL;
}

void text_set_index_parts(struct text_set *set) {
    if (set->parts) return;
    size_t room = 64;
    while (room < 2 * set->by_text.count) room *= 2;
    set->parts = alloc_zeroed(1, sizeof *set->parts + room * FILTER_BITS_EACH / 8);
    set->parts->room = room;
    set->parts->shift = (unsigned)__builtin_clzll(room * FILTER_BITS_EACH - 1);
    for (size_t i = 0; i < set->by_text.capacity; i++) {
        const struct text *member = set->by_text.slots[i].item;
        if (member) add_part(set->parts, *member);
    }
}

static bool has_at_edge(const struct text_set *set, struct text subject, bool at_end,
                        struct member_filter filter) {
    const struct part_index *index = set->parts;
    bool may_be_long = subject.size >= GRAM_BYTES && (at_end || has_bit(index, gram_at(subject.data)));
    for (size_t i = 0; i < index->size_count && index->sizes[i] <= subject.size; i++) {
        struct text part = {subject.data + (at_end ? subject.size - index->sizes[i] : 0), index->sizes[i]};
        if (part.size >= GRAM_BYTES && !may_be_long) break;
        if ((part.size < GRAM_BYTES || has_bit(index, ends_of(part))) &&
            counts(filter, text_set_find(set, part)))
            return true;
    }
    return false;
}

bool text_set_has_part(const struct text_set *set, struct text subject, enum text_place place,
                       struct member_filter filter) {
    for (; !has_at_edge(set, subject, place == TEXT_AT_END, filter); subject.data++, subject.size--) {
        if (place != TEXT_ANYWHERE || !subject.size) return false;
    }
    return true;
}

/* ---- Ranges. */

static uint64_t hash_of_range(struct network network, unsigned bits) {
    network = network_widen(network, bits);
    return hash_bytes(&network, sizeof network);
}

static void add_range(struct range_index *index, struct text *member) {
    struct network network;
    if (network_parse(*member, &network)) {
        index->has_prefix[network.prefix_bits] = true;
        table_add(&index->by_range, hash_of_range(network, network.prefix_bits), member);
    } else if (!text_is(*member, TEXT_OF_NULL)) {
        index->unreadable = member;
    }
}

static void remove_range(struct range_index *index, const struct text *member) {
    struct network network;
    if (network_parse(*member, &network))
        table_remove(&index->by_range, hash_of_range(network, network.prefix_bits), member);
    if (index->unreadable == member) index->unreadable = NULL;
}

const struct text *text_set_index_ranges(struct text_set *set) {
    if (!set->ranges) {
        set->ranges = alloc_zeroed(1, sizeof *set->ranges);
        for (size_t i = 0; i < set->by_text.capacity; i++) {
            if (set->by_text.slots[i].item) add_range(set->ranges, set->by_text.slots[i].item);
        }
    }
    const struct text *unreadable = set->ranges->unreadable;
    set->ranges->unreadable = NULL;
    return unreadable;
}

bool text_set_has_range(const struct text_set *set, const struct network *address,
                        struct member_filter filter) {
    const struct table *table = &set->ranges->by_range;
    for (unsigned bits = 0; bits <= address->prefix_bits; bits++) {
        if (!set->ranges->has_prefix[bits]) continue;
        uint64_t hash = hash_of_range(*address, bits);
        const struct text *member = NULL;
        struct network range;
        for (size_t at = table_first(table, hash); (member = table_next(table, hash, &at));) {
            if (network_parse(*member, &range) && network_contains(&range, address) && counts(filter, member))
                return true;
        }
    }
    return false;
}

/* ---- Members. */

void text_set_fini(struct text_set *set) {
    table_fini(&set->by_text);
    table_fini(&set->by_usual);
    drop_parts(set);
    if (set->ranges) table_fini(&set->ranges->by_range);
    free(set->ranges);
}

static void release(void *set) {
    text_set_fini(set);
}

struct text_set *text_set_new(struct arena *arena) {
    struct text_set *set = arena_alloc(arena, sizeof *set);
    arena_own(arena, set, release);
    return set;
}

void text_set_add(struct text_set *set, struct text *member) {
    char room[VALUE_TEXT_BYTES];
    struct text usual;
    table_add(&set->by_text, hash_of(*member), member);
    if (value_respell(*member, room, &usual)) table_add(&set->by_usual, hash_of(usual), member);
    if (set->parts && !set->parts->room) drop_parts(set);
    if (set->parts) add_part(set->parts, *member);
    if (set->ranges) add_range(set->ranges, member);
}

void text_set_remove(struct text_set *set, const struct text *member) {
    char room[VALUE_TEXT_BYTES];
    struct text usual;
    table_remove(&set->by_text, hash_of(*member), member);
    if (value_respell(*member, room, &usual)) table_remove(&set->by_usual, hash_of(usual), member);
    if (set->ranges) remove_range(set->ranges, member);
}

struct text *text_set_find(const struct text_set *set, struct text text) {
    return table_find_text(&set->by_text, hash_of(text), text);
}

bool text_set_has_spelling(const struct text_set *set, struct text usual, struct member_filter filter) {
    uint64_t hash = hash_of(usual);
    const struct text *member = NULL;
    for (size_t at = table_first(&set->by_usual, hash); (member = table_next(&set->by_usual, hash, &at));) {
        char room[VALUE_TEXT_BYTES];
        struct text its;
        if (value_respell(*member, room, &its) && text_equal(its, usual) && counts(filter, member))
            return true;
    }
    return false;
}
