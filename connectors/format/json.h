/* The C face of simdjson: validates one event, and puts the fields that a lookup names into slots. It also
 * reads values back from JSON that has events in it, which jansson may refuse. */
#ifndef WEIR_CONNECTORS_FORMAT_JSON_H
#define WEIR_CONNECTORS_FORMAT_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "connectors/format/lookup.h"

enum { JSON_PADDING = 64 }; /* So many bytes after the text must be readable. */

#define JSON_TOO_DEEP "it is nested more than 1024 deep"

struct json_parser;

struct json_parser *json_parser_new(void);
void json_parser_free(struct json_parser *parser);
/* Tells that the next events are lines of this text, in order, which lets the parser scan many at once. It
 * changes no result. The text is borrowed until the next call, which may give an empty one. */
void json_expect(struct json_parser *parser, struct text lines);
/* How many events have been parsed in that way. */
uint64_t json_batched_count(const struct json_parser *parser);
/* Returns NULL, or why the text is not an event. Texts are borrowed from the parser until its next event. */
const char *json_parse(struct json_parser *parser, struct text json, const struct lookup *lookup,
                       struct slots *slots);

/* Visits those members of the event that was parsed last whose names `wants`. */
void json_visit(struct json_parser *parser, bool (*wants)(struct text name),
                void (*visit)(void *context, struct text name, struct value value), void *context);

struct json_reader;

struct json_reader *json_reader_new(void);
void json_reader_free(struct json_reader *reader);
/* Copies the JSON. If it is not valid, every value is missing. */
void json_reader_load(struct json_reader *reader, struct text json);

/* A `pointer` is a JSON Pointer, such as /key/user. A result ends in a NUL, and lasts until the next call. */

/* `null` if it is missing. */
struct text json_read_raw(struct json_reader *reader, const char *pointer);
/* A string's contents, nothing if it is null or missing, and otherwise its JSON. */
struct text json_read_text(struct json_reader *reader, const char *pointer);
/* Visits the members of an object, with their values as text. */
void json_read_members(struct json_reader *reader, const char *pointer,
                       void (*visit)(void *context, struct text name, struct text value), void *context);

#endif
