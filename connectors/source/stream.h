/* A named input stream, and how its events are to be read. */
#ifndef WEIR_CONNECTORS_SOURCE_STREAM_H
#define WEIR_CONNECTORS_SOURCE_STREAM_H

#include "base/value/timestamp.h"
#include "connectors/format/format.h"
#include "streams/time/watermark.h"

enum { TIME_FIELDS_MAX = 4 };

struct stream {
    const char *name;
    uint32_t index;
    const struct format *format; /* NULL if none was chosen. */
    const struct regex *parse;   /* For text. */
    const char *time_field;      /* NULL for the usual ones. */
    const char *tiebreak;        /* NULL, or the field that orders the events of one time. */
    struct time_style time_style;
    struct time_policy policy;
    const char *metadata; /* NULL, or the member that gets a Kafka record's key, headers and so on. */
    const struct http_client_settings *registry; /* NULL, unless values are in a schema registry's framing. */
    bool has_framed_keys;
    bool is_gone; /* It has no source any more, but a checkpoint's events may be from it. */
};

/* Where an event's time is looked for by default, the preferred one first. */
extern const char *const usual_time_fields[TIME_FIELDS_MAX];

/* The format that was chosen, or that `parse` implies, or else JSON. */
static inline const struct format *stream_format(const struct stream *stream) {
    return stream->format ? stream->format : stream->parse ? &text_format : &json_format;
}

/* The fields that may hold an event's time, the preferred one first. Returns their number. */
size_t stream_time_fields(const struct stream *stream, const char *names[TIME_FIELDS_MAX]);
/* Adds those fields and the tiebreak. False if one is nested too deep. */
bool stream_extend_schema(const struct stream *stream, struct schema *schema);

#endif
