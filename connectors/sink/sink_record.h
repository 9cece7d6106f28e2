/* The records that sinks take. Sink records of one time and rank sort by their label, then their key, then
 * their body.
 *
 *     | label NUL | key | body | display | time | sizes, severity, kind |
 */
#ifndef WEIR_CONNECTORS_SINK_SINK_RECORD_H
#define WEIR_CONNECTORS_SINK_SINK_RECORD_H

#include "base/text/buffer.h"
#include "streams/api/record.h"

/* What a sink record does to the incident that its key names. */
enum sink_record_role {
    SINK_RECORD_STANDS_ALONE,
    SINK_RECORD_OPENS,
    SINK_RECORD_CLOSES,
    SINK_RECORD_RETRACTS,         /* It takes back the alert that stands for the key. */
    SINK_RECORD_RETRACTS_EARLIER, /* It takes back one that has been resolved or replaced since. */
};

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
        uint8_t kind;        /* A number for the alert's `kind`; 0 for a match. */
        event_time time;     /* Its own, which for a late alert is before the record's. */
        bool may_be_retracted;
    };
};

static inline bool sink_record_is_retraction(const struct sink_record *sink_record) {
    return sink_record->role == SINK_RECORD_RETRACTS || sink_record->role == SINK_RECORD_RETRACTS_EARLIER;
}

void sink_record_pack(struct buffer *out, const struct sink_record *sink_record);
/* Borrows from the record. */
struct sink_record sink_record_unpack(const struct record *record);

#endif
