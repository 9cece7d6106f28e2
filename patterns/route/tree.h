/* Arranges a stream's gates so that an event meets few that it fails.
 *
 *     root ─ index on `action` ─ "read"  ─ branch ─ index on `bytes` ─ 0 to 100 ─ branch
 *          │                   └ "write" ─ branch
 *          └ index on `path`   ─ contains "/tmp/" ─ branch
 *
 * A gate is filed under a clue of one of its tests, there under a clue of another, and so on while enough
 * gates share a look-up to pay for it. It ends in a branch with the tests that the way there has not settled.
 */
#ifndef WEIR_PATTERNS_ROUTE_TREE_H
#define WEIR_PATTERNS_ROUTE_TREE_H

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "patterns/route/test.h"

enum { TARGET_BITS = 26 };

/* A rule that has a gate, and the gate's bit there. */
struct user {
    uint32_t target : TARGET_BITS, bit : 6;
};

struct gate {
    const struct expr *filter, *condition; /* As written. Either may be NULL. */
    const struct test **tests;
    struct user *users;
    uint32_t test_count, user_count;
};

/* A gate with tests still to pass: a stretch of `trial_tests`. */
struct trial {
    const struct gate *gate;
    uint32_t first, count;
};

struct branch {
    const struct user *users; /* Of the gates that an event passes by coming here. */
    const struct trial *trials;
    const struct index *indexes;
    const struct branch *also; /* NULL, or one that holds wider bands. */
    uint32_t user_count, trial_count, index_count;
};

struct bucket {
    uint64_t word; /* For a number or a needle, as index_find_word() takes it. For a text, its size. */
    struct branch branch;
    char text[];
};

/* What each segment of some bands leads to. The users of a leaf and the cells above it are copied into one
 * stretch as far as they are few, since each step up would likely be a cache miss. */
struct segments {
    struct bands bands;
    const uint32_t *starts; /* In `users`, with one more for the end of the last. */
    const struct user *users;
    const struct branch **rest; /* What was not copied, or NULL. It is NULL itself if all was. */
    const struct gate **gates;  /* All that are filed here, in the order that they are written. */
    size_t gate_count;
};

struct index {
    enum clue_kind kind;
    uint32_t slot;
    union {
        struct table buckets;
        struct segments segments; /* For CLUE_BAND. */
    };
};

/* What the trees of one plan share. */
struct forest {
    struct haystacks haystacks;
    uint32_t *trial_tests; /* The tests' numbers. */
    uint32_t trial_test_count;
};

struct branch tree_new(struct arena *arena, struct forest *forest, const struct gate *const *gates,
                       size_t count);

static inline const struct branch *index_find_text(const struct index *index, struct text text) {
    uint64_t hash = hash_bytes(text.data, text.size);
    const struct bucket *bucket = NULL;
    for (size_t at = table_first(&index->buckets, hash); (bucket = table_next(&index->buckets, hash, &at));) {
        if (text_equal((struct text){bucket->text, bucket->word}, text)) return &bucket->branch;
    }
    return NULL;
}

/* Equal numbers give equal words, since adding zero turns minus zero into zero. */
static inline uint64_t word_of_number(double number) {
    uint64_t word = 0;
    memcpy(&word, &(double){number + 0.0}, sizeof word);
    return word;
}

static inline uint64_t word_hash(uint64_t word) {
    return __builtin_bswap64((word ^ word >> 32) * UINT64_C(0x9E3779B97F4A7C15));
}

/* The word is a needle's number, or from word_of_number(). */
static inline const struct branch *index_find_word(const struct index *index, uint64_t word) {
    uint64_t hash = word_hash(word);
    const struct bucket *bucket = NULL;
    for (size_t at = table_first(&index->buckets, hash); (bucket = table_next(&index->buckets, hash, &at));) {
        if (bucket->word == word) return &bucket->branch;
    }
    return NULL;
}

#endif
