/* Borrowed runs of bytes, which need not end in a NUL. */
#ifndef WEIR_BASE_TEXT_TEXT_H
#define WEIR_BASE_TEXT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/containers/table.h"

struct text {
    const char *data;
    size_t size;
};

static inline struct text text_of(const char *string) {
    return (struct text){string, strlen(string)};
}

/* Whether the first and the last `width` of `size` bytes agree. With a constant width it is four loads. */
static inline bool ends_agree(const char *a, const char *b, size_t size, size_t width) {
    return memcmp(a, b, width) == 0 && memcmp(a + size - width, b + size - width, width) == 0;
}

/* Most texts are names and short values, for which a call would cost more than the comparison. */
static inline bool text_equal(struct text a, struct text b) {
    if (a.size != b.size) return false;
    if (a.size > 16) return memcmp(a.data, b.data, a.size) == 0;
    if (a.size >= 8) return ends_agree(a.data, b.data, a.size, 8);
    if (a.size >= 4) return ends_agree(a.data, b.data, a.size, 4);
    if (a.size >= 2) return ends_agree(a.data, b.data, a.size, 2);
    return !a.size || *a.data == *b.data;
}

static inline bool text_is(struct text text, const char *string) {
    return text_equal(text, text_of(string));
}

/* In a table whose items each start with a `struct text`, the item of that text, or NULL. */
static inline void *table_find_text(const struct table *table, uint64_t hash, struct text text) {
    struct text *item = NULL;
    for (size_t at = table_first(table, hash); (item = (struct text *)table_next(table, hash, &at));) {
        if (text_equal(*item, text)) break;
    }
    return item;
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline struct text text_trim(struct text text) {
    while (text.size && is_space(text.data[text.size - 1])) text.size--;
    while (text.size && is_space(*text.data)) text = (struct text){text.data + 1, text.size - 1};
    return text;
}

static inline struct text text_without_bom(struct text text) {
    bool marked = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    return marked ? (struct text){text.data + 3, text.size - 3} : text;
}

int text_compare(struct text a, struct text b);
/* Ignores the case of ASCII letters. */
bool text_is_like(struct text text, const char *string);
/* The number of UTF-8 characters. */
size_t text_length(struct text text);
/* The bytes of the first character of a text that is not empty, or 0 if it starts with a byte that is not
 * UTF-8. */
size_t text_character_size(struct text text);
/* At most `size_max` bytes of the text, cut between characters. */
struct text text_head(struct text text, size_t size_max);

/* Finds the candidate that a word is most likely a misspelling of. Start it as {.word = ...}. */
struct nearest {
    struct text word;
    const char *best; /* NULL while none is close. */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

#endif
