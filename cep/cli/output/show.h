/* Prints lines, tables and JSON. Every control character in them is spelled out, so none drives the terminal.
 * The JSON may be an answer of the API, which may lack any member, or have one of another type. */
#ifndef WEIR_CEP_CLI_OUTPUT_SHOW_H
#define WEIR_CEP_CLI_OUTPUT_SHOW_H

#include <jansson.h>
#include <stdio.h>

#include "base/memory/arena.h"
#include "base/text/buffer.h"

struct heading {
    const char *title, *member;
};

/* Moves the buffer's text to the arena. */
const char *keep_text(struct arena *arena, struct buffer *text);
/* A string as it is, a duration for a member named `*_seconds`, and `-` for none. Not yet safe to print. */
const char *member_text(struct arena *arena, const json_t *object, const char *member);

void show_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Keeps line breaks and tabs, and ends in a line break unless the text is empty. Accepts NULL. */
void show_text(FILE *file, const char *text);
void show_json(const json_t *json);
/* Those of the status, or of a rule. */
void show_unseen_fields(const json_t *answer);
/* A line for each object of the array. `headings` ends in one with no title. */
void show_table(struct arena *arena, const json_t *rows, const struct heading *headings);

#endif
