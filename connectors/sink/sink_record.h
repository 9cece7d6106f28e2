/* The records that sinks take. Sink records of one time and rank sort by their label, then their key, then
 * their body.
 *
 *     | label NUL | key | body | display | sizes, severity, kind |
 */
#ifndef WEIR_CONNECTORS_SINK_SINK_RECORD_H
#define WEIR_CONNECTORS_SINK_SINK_RECORD_H

#include "base/text/buffer.h"
#include "streams/api/record.h"

/* What a sink record does to the incident that its key names. */
enum sink_record_role { SINK_RECORD_STANDS_ALONE, SINK_RECORD_OPENS, SINK_RECORD_CLOSES };

struct sink_record {
    const char *label;
    struct text key;
    struct text body; /* One JSON object on one line. */
    size_t essential; /* Where a body that is too large to deliver may be cut, after a whole member. */
    /* Only an alert has these. */
    struct {
        uint8_t severity; /* The rank that it is routed by. */
        enum sink_record_role role;
        struct text display; /* The form for people, if it is wanted. */
        bool is_timeout;
        event_time time; /* It is not packed, but is that of the record. */
    };
};

void sink_record_pack(struct buffer *out, const struct sink_record *sink_record);
/* Borrows from the record. */
struct sink_record sink_record_unpack(const struct record *record);

#endif
