/* The records that sinks take. Sink records of one time and rank sort by their label, then their key, then
 * their body.
 *
 *     | label NUL | key | severity | body | display | times | time | sizes, role, kind |
 */
#ifndef WEIR_CONNECTORS_SINK_SINK_RECORD_H
#define WEIR_CONNECTORS_SINK_SINK_RECORD_H

#include "base/value/wire.h"
#include "streams/api/record.h"

enum { SINK_SEVERITIES = 5 };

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
        struct text
            times; /* In a service, that of each of its events, as a signed step from the one before. */
    };
    /* Only a record that has been logged has these. */
    uint64_t sequence;
    event_time logged_at; /* The time of day. */
};

static inline bool sink_record_is_retraction(const struct sink_record *sink_record) {
    return sink_record->role == SINK_RECORD_RETRACTS || sink_record->role == SINK_RECORD_RETRACTS_EARLIER;
}

static inline bool sink_record_ends_another(const struct sink_record *sink_record) {
    return sink_record->role == SINK_RECORD_CLOSES || sink_record_is_retraction(sink_record);
}

/* The essential part of its body, with `"truncated":true` in place of the rest. */
void sink_record_add_truncated(struct buffer *out, const struct sink_record *sink_record);

void sink_record_pack(struct buffer *out, const struct sink_record *sink_record);
/* Borrows from the record. */
struct sink_record sink_record_unpack(const struct record *record);
/* The key together with the severity. Routing lets all records that share these through, or none. */
struct text sink_record_routed_key(const struct record *record);

/* The form on disk, which leaves out the display and the sequence. */
void sink_record_save(struct buffer *out, const struct sink_record *sink_record);
/* Borrows from the wire. False if that has failed. */
bool sink_record_load(struct wire *wire, struct sink_record *sink_record);

#endif
