/* A table's rows, as of any time that a task may still ask about. One copy serves all tasks, behind a lock.
 *
 * An edition is a whole version, such as a file. Single changes lie over the editions, newest first:
 *
 *     changes:   key ─▶ row@9 ─▶ gone@7 ─▶ row@2
 *     editions:  edition@5 ─▶ edition@0
 */
#ifndef WEIR_PATTERNS_DATA_ROWS_H
#define WEIR_PATTERNS_DATA_ROWS_H

#include "base/memory/arena.h"
#include "base/time/event_time.h"
#include "base/value/value.h"
#include "patterns/data/row_blocks.h"

struct rows;
struct edition;

/* A row's cells are a run of bytes, made by calling this for each. Nested values have dotted names. */
void cells_pack(struct buffer *cells, struct text name, struct value value);

bool cells_are_sound(struct text cells);
/* The cell, with its text copied to the arena, or null. With no name, true if there are any cells. */
struct value cells_read(struct text cells, const char *name, struct arena *arena);
/* Turns an address range, as it is written, into the key of its row. False if it is not one. */
bool range_make_key(struct buffer *key);

/* A key to look up that ends in this stands for a number or a truth value. It finds the row of the usual
 * spelling, which comes before the mark, or else that of any other. */
#define ROW_KEY_IN_ANY_SPELLING '\xFF'

/* The one text that all the keys which may find each other's rows have in common. It may lie in `room`. */
struct text row_key_usual(struct text key, char room[VALUE_TEXT_BYTES]);

typedef void row_visitor(void *context, struct text key, struct text cells);

struct edition *edition_new(struct row_paging paging);
/* Accepts NULL. */
void edition_free(struct edition *edition);
/* False if it replaces a row of that key. */
bool edition_add(struct edition *edition, struct text key, struct text cells);
/* Its rows, and the bytes of their keys and cells. A key with no cells has no row. */
size_t edition_size(const struct edition *edition);
size_t edition_bytes(const struct edition *edition);
void edition_visit(const struct edition *edition, row_visitor *visit, void *context);

/* One of three: a new edition, a row, or with no cells the removal of a key. */
struct row_change {
    struct edition *edition; /* Once the change is made, it is the table's. */
    struct text key, cells;
    bool made;
};

/* A read of one that `has_ranges` gives an address, and finds the narrowest range that holds it. */
struct rows *rows_new(bool has_ranges);
/* Accepts NULL. */
void rows_free(struct rows *rows);
/* The change holds for times after `time`. Every task calls this for every change, in one order, and the
 * first call makes it. A row that `is_elsewhere`, in another process's shard, is only counted. */
void rows_change(struct rows *rows, struct row_change *change, event_time time, bool is_elsewhere);
uint64_t rows_change_count(struct rows *rows);
/* As edition_bytes(), after the last change. */
size_t rows_bytes(struct rows *rows);
/* Appends the cells of the key's row, and returns its rank: zero if there is none, and the higher, the
 * narrower its range. */
unsigned rows_find(struct rows *rows, struct text key, event_time time, struct buffer *cells);
/* As cells_read() of that row. */
struct value rows_read(struct rows *rows, struct text key, const char *name, event_time time,
                       struct arena *arena);
/* Every row as of that time. The visitor must not read the table itself. */
void rows_visit(struct rows *rows, event_time time, row_visitor *visit, void *context);
/* Frees what no read at or after `horizon` can see. */
void rows_tidy(struct rows *rows, event_time horizon);

#endif
