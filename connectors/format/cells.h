/* Writes the JSON of an event whose fields come as untyped text: a CSV row, or the groups of a regex. */
#ifndef WEIR_CONNECTORS_FORMAT_CELLS_H
#define WEIR_CONNECTORS_FORMAT_CELLS_H

#include "base/regex/regex.h"
#include "base/text/buffer.h"

/* White space, which no other writer would put there, tells a decoder that the object's numbers are cells. */
#define CELLS_OPENING "{\t \t"

static inline bool cells_are_marked(struct text json) {
    return json.size > strlen(CELLS_OPENING) && memcmp(json.data, CELLS_OPENING, strlen(CELLS_OPENING)) == 0;
}

/* Appends the JSON of any event as people are to see it, without that mark. */
void cells_unmark(struct buffer *out, struct text json);

/* Whether the cell is written as a number or a truth value. */
bool cell_has_type(struct text cell);

/* Empties `json`, and begins the object. */
void cells_begin(struct buffer *json);
/* Adds a member to it. A cell that JSON would read as a number or a truth value is written as one, in its own
 * spelling. An empty cell is null. Bytes that are not UTF-8 are left for the decoder to mend and to count. */
void cells_add(struct buffer *json, struct text name, struct text cell);

/* Replaces `json` by the line's event: the regex's named groups, and `line`. The regex may be NULL.
 * Returns NULL, or why the line is not an event. */
const char *cells_from_line(struct buffer *json, const struct regex *regex, struct regex_scratch *scratch,
                            struct text line);

#endif
