/* Events whose fields come as untyped text: a CSV row, or the groups of a regex.
 *
 * Such a record is first split into a list of named cells, which needs no header or regex to be read. In its
 * JSON, a cell that spells a number or a truth value is written as one, and an empty cell is null. In a slot
 * every cell is a string, which keeps its spelling. */
#ifndef WEIR_CONNECTORS_FORMAT_CELLS_H
#define WEIR_CONNECTORS_FORMAT_CELLS_H

#include "connectors/format/format.h"

/* The JSON of cells starts so. This white space tells a decoder to read the object's numbers as cells. */
#define CELLS_OPENING "{\t \t"

static inline bool cells_are_marked(struct text json) {
    return json.size > strlen(CELLS_OPENING) && memcmp(json.data, CELLS_OPENING, strlen(CELLS_OPENING)) == 0;
}

/* Appends the JSON of any event as people are to see it, without that mark. */
void cells_unmark(struct buffer *out, struct text json);
/* Whether the cell is written as a number or a truth value. */
bool cell_has_type(struct text cell);
/* Appends a cell to a list. */
void cells_add(struct buffer *cells, struct text name, struct text cell);
/* Appends the JSON of a list. Bytes that are not UTF-8 are left for the decoder to repair and to count. */
void cells_write_json(struct buffer *out, struct text cells);

#endif
