/* Writes the JSON of an event whose fields come as untyped text: a CSV row, or the groups of a regex. */
#ifndef WEIR_CONNECTORS_FORMAT_CELLS_H
#define WEIR_CONNECTORS_FORMAT_CELLS_H

#include "base/text/buffer.h"
#include "base/text/regex.h"

/* Adds a member to the object that `json` has begun. A cell that JSON would read as a number or a truth value
 * becomes one, unless that would lose something, as with 007. An empty cell is null. */
void cells_add(struct buffer *json, struct text name, struct text cell);

/* Replaces `json` by the line's event: the regex's named groups, and `line`. The regex may be NULL.
 * Returns NULL, or why the line is not an event. */
const char *cells_from_line(struct buffer *json, const struct regex *regex, struct regex_scratch *scratch,
                            struct text line);

#endif
