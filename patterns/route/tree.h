/* Arranges a stream's gates in a tree of indexes, so that an event meets few that it fails. A hash finds
 * equalities and `in` lists, a segment tree finds bounds, and one scan of a field finds all its substrings. A
 * regex is indexed by the texts that every match must contain, so PCRE2 runs only where they occur. Where
 * gates read many different fields, an event looks up those that it has.
 *
 *     root ─ index on `action` ─ "read"  ─ branch ─ index on `bytes` ─ 0 to 100 ─ branch
 *          │                   └ "write" ─ branch
 *          └ index on `path`   ─ contains "/tmp/" ─ branch
 *
 * A gate is a list of predicates that must all hold. It is placed under a term of one of them, there under a
 * term of another, and so on while enough gates share a look-up to pay for it. The predicates that remain are
 * its residual. */
#ifndef WEIR_PATTERNS_ROUTE_TREE_H
#define WEIR_PATTERNS_ROUTE_TREE_H

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "patterns/route/predicate.h"

enum { TARGET_BITS = 26 };

/* A rule that has a gate, and the gate's bit there. */
struct owner {
    uint32_t target : TARGET_BITS, bit : 6;
};

struct gate {
    const struct expr *filter, *condition; /* As written. Either may be NULL. */
    const struct predicate **predicates;
    struct owner *owners;
    uint32_t predicate_count, owner_count;
};

/* A gate with predicates still to pass: a stretch of `residual_order`. */
struct residual {
    const struct gate *gate;
    uint32_t first, count;
};

struct branch {
    const struct owner *owners; /* Of the gates that an event passes by coming here. */
    const struct residual *residuals;
    const struct index *indexes;
    const struct branch *also; /* NULL, or one that holds wider intervals. */
    uint32_t owner_count, residual_count, index_count;
};

struct bucket {
    struct text text; /* It lies in `bytes`, and is empty unless the index is one of texts. */
    struct branch branch;
    char bytes[];
};

/* What each segment of some intervals leads to. The owners of a leaf and the cells above it are copied
 * into one stretch as far as they are few, since each step up would likely be a cache miss. */
struct interval_index {
    struct segment_tree tree;
    const uint32_t *starts; /* In `owners`, with one more for the end of the last. */
    const struct owner *owners;
    const struct branch **rest; /* What was not copied, or NULL. It is NULL itself if all was. */
    const struct gate **gates;  /* All that are placed here, in the order that they are written. */
    size_t gate_count;
};

struct index {
    enum term_kind kind;
    uint32_t slot;
    union {
        struct table buckets;
        struct interval_index intervals; /* For TERM_INTERVAL. */
    };
};

struct target {
    uint32_t slot, serial, selector;
};

/* The trees of one plan, and what they share. */
struct forest {
    struct branch *roots; /* By stream. */
    struct target *targets;
    /* By stream and then target. A stream has NULL if every rule gives it its own index. */
    struct stream_rank **ranks;
    const struct rule_ir **selectors; /* For each different `key` clause, some rule that has it. */
    const struct predicate **predicates;
    uint32_t *residual_order; /* The predicates' numbers. */
    uint32_t selector_count, predicate_count, residual_order_size;
    struct searches searches;
};

struct branch tree_new(struct arena *arena, struct forest *forest, const struct gate *const *gates,
                       size_t count);

static inline const struct branch *index_find_text(const struct index *index, struct text text) {
    const struct bucket *bucket = table_find_text(&index->buckets, hash_bytes(text.data, text.size), text);
    return bucket ? &bucket->branch : NULL;
}

/* Equal numbers give equal words, since adding zero turns minus zero into zero. */
static inline uint64_t word_of_number(double number) {
    uint64_t word = 0;
    memcpy(&word, &(double){number + 0.0}, sizeof word);
    return word;
}

/* No two words have the same hash, so a bucket need not hold its word. */
static inline uint64_t word_hash(uint64_t word) {
    return __builtin_bswap64((word ^ word >> 32) * UINT64_C(0x9E3779B97F4A7C15));
}

/* The word is a substring's number, or from word_of_number(). */
static inline const struct branch *index_find_word(const struct index *index, uint64_t word) {
    size_t at = table_first(&index->buckets, word_hash(word));
    const struct bucket *bucket = table_next(&index->buckets, word_hash(word), &at);
    return bucket ? &bucket->branch : NULL;
}

#endif
