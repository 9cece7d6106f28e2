/* How a record names its schema, as Confluent's serializers write it. An id is a zero and four bytes, in
 * front of the data or in a header. A GUID is a one and sixteen bytes, in a header. */
#ifndef WEIR_CONNECTORS_KAFKA_REGISTRY_FRAMING_H
#define WEIR_CONNECTORS_KAFKA_REGISTRY_FRAMING_H

#include <stdint.h>

#include "base/text/text.h"

enum { GUID_BYTES = 16, SCHEMA_ID_TEXT_BYTES = 37 };

/* The part that is not in use is zero. */
struct schema_id {
    bool is_guid;
    int32_t number;
    unsigned char guid[GUID_BYTES];
};

/* Takes an id from the front of the bytes. False if they do not start with one. */
bool framing_take_prefix(struct text *bytes, struct schema_id *id);
/* False if the header holds neither an id nor a GUID. */
bool framing_read_header(struct text header, struct schema_id *id);
/* Writes the id as a registry does, and returns `out`. */
const char *framing_id_text(const struct schema_id *id, char out[SCHEMA_ID_TEXT_BYTES]);
/* The word that goes before an id in a message. */
const char *framing_id_kind(const struct schema_id *id);

#endif
