/* The records that sinks take. Parcels of one time and rank sort by their label, then their key, then their
 * body.
 *
 *     | label NUL | key | body | display | sizes, severity, role |
 */
#ifndef WEIR_CONNECTORS_SINK_SINK_RECORD_H
#define WEIR_CONNECTORS_SINK_SINK_RECORD_H

#include "base/text/buffer.h"
#include "streams/api/record.h"

/* What a parcel does to the incident that its key names. */
enum parcel_role { PARCEL_STANDS_ALONE, PARCEL_OPENS, PARCEL_CLOSES };

struct parcel {
    const char *label;
    struct text key;
    struct text body; /* One JSON object on one line. */
    size_t essential; /* Where a body that is too large to deliver may be cut, after a whole member. */
    /* Only an alert has these. */
    struct {
        uint8_t severity; /* The rank that it is routed by. */
        enum parcel_role role;
        struct text display; /* The form for people, if it is wanted. */
    };
};

void parcel_pack(struct buffer *out, const struct parcel *parcel);
/* Borrows from the record. */
struct parcel parcel_unpack(const struct record *record);

#endif
