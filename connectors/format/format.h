/* A format says how the bytes of a record become an event. To add one, define its `struct format` in a
 * file of this folder, declare it below, and list it in format.c.
 *
 * write_json() defines what a record means: alerts show that JSON, and an event is decoded from it again
 * after a restart. decode() is a fast path that fills the same slots straight from the bytes. */
#ifndef WEIR_CONNECTORS_FORMAT_FORMAT_H
#define WEIR_CONNECTORS_FORMAT_FORMAT_H

#include "base/regex/regex.h"
#include "base/report/error.h"
#include "connectors/format/lookup.h"

enum { EVENT_BYTES_MAX = 8 * 1024 * 1024, FORMAT_NAMES_MAX = 3, FORMATS_MAX = 16 };

/* Reasons for a rejection that have counters of their own. */
#define EVENT_TOO_LARGE "it is larger than 8 MiB"
#define PARSE_GAVE_UP "the parse regex reached its limit of work on it"

/* The bytes of one record, with all that it takes to read them. */
struct payload {
    const struct format *format;
    const void *schema;   /* What the bytes alone lack, such as a regex. Its type is the format's choice. */
    struct text bytes;    /* If they are JSON, JSON_PADDING readable bytes follow. */
    struct text metadata; /* Empty, or a name and a value in JSON, which become the event's first member. */
};

struct format {
    /* Configs use the first. Flags may use any, and so may the extensions of files. */
    const char *names[FORMAT_NAMES_MAX];
    /* Optional. Does the costly work that the other two would both need, and appends the bytes that they are
     * given in place of the record's. */
    bool (*split)(const struct payload *payload, struct regex_scratch *regex, struct buffer *out,
                  struct error *err);
    /* Appends one JSON value. NULL only for JSON itself. */
    bool (*write_json)(const struct payload *payload, struct buffer *out, struct error *err);
    /* Optional. It may decline any record by returning false, and must if the record is faulty or its JSON
     * would be too large. Texts may be borrowed from the payload. `scratch` is empty. */
    bool (*decode)(const struct payload *payload, const struct lookup *lookup, struct slots *slots,
                   struct buffer *scratch);
};

extern const struct format json_format, csv_format, text_format;

/* Those that a user can choose by name, and then NULL. */
extern const struct format *const named_formats[FORMATS_MAX];
/* Their first names, as a flag's help shows them. */
extern const char format_choices[];

/* NULL if there is none. Letter case does not count. */
const struct format *format_named(struct text name);

#endif
