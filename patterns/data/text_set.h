/* Texts among which to find one that a subject is, spells, starts with, ends with, contains or lies in. No
 * search visits the members one by one. A set borrows its members, and a zeroed one is empty. */
#ifndef WEIR_PATTERNS_DATA_TEXT_SET_H
#define WEIR_PATTERNS_DATA_TEXT_SET_H

#include "base/containers/table.h"
#include "base/memory/arena.h"
#include "base/text/text.h"

struct network;

/* Each table's items are the members. */
struct text_set {
    struct table by_text;
    struct table by_usual;    /* The unusual spellings of numbers and truth values, by the usual one. */
    struct part_index *parts; /* These two are NULL until they are asked for. */
    struct range_index *ranges;
};

/* Which members count. If it is zeroed, all do. */
struct member_filter {
    bool (*counts)(const void *context, const struct text *member);
    const void *context;
};

enum text_place { TEXT_ANYWHERE, TEXT_AT_START, TEXT_AT_END };

/* Stands for null in a set. It is not UTF-8, and so is no part of any subject. */
#define TEXT_OF_NULL "\xFF"

/* It lasts as long as the arena. */
struct text_set *text_set_new(struct arena *arena);
void text_set_fini(struct text_set *set);
/* The set must have no equal member yet. */
void text_set_add(struct text_set *set, struct text *member);
void text_set_remove(struct text_set *set, const struct text *member);

/* NULL if there is none. */
struct text *text_set_find(const struct text_set *set, struct text text);
/* Whether a member is another spelling of the number or truth value that has this usual one. */
bool text_set_has_spelling(const struct text_set *set, struct text usual, struct member_filter filter);

/* Each of the next two searches needs its index. Asking for it again costs nothing. */
void text_set_index_parts(struct text_set *set);
bool text_set_has_part(const struct text_set *set, struct text subject, enum text_place place,
                       struct member_filter filter);
/* Returns a member that is no address range, or NULL. It names each at most once. */
const struct text *text_set_index_ranges(struct text_set *set);
bool text_set_has_range(const struct text_set *set, const struct network *address,
                        struct member_filter filter);

#endif
