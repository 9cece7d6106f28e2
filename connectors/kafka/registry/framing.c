#include "connectors/kafka/registry/framing.h"

#include <endian.h>
#include <stdio.h>

enum { BEFORE_NUMBER = 0, BEFORE_GUID = 1, PREFIX_BYTES = 5 };

bool framing_take_prefix(struct text *bytes, struct schema_id *id) {
    uint32_t number = 0;
    if (bytes->size < PREFIX_BYTES || bytes->data[0] != BEFORE_NUMBER) return false;
    memcpy(&number, bytes->data + 1, sizeof number);
    if (be32toh(number) > INT32_MAX) return false;
    *id = (struct schema_id){.number = (int32_t)be32toh(number)};
    *bytes = (struct text){bytes->data + PREFIX_BYTES, bytes->size - PREFIX_BYTES};
    return true;
}

bool framing_read_header(struct text header, struct schema_id *id) {
    if (header.size <= GUID_BYTES || header.data[0] != BEFORE_GUID) return framing_take_prefix(&header, id);
    *id = (struct schema_id){.is_guid = true};
    memcpy(id->guid, header.data + 1, GUID_BYTES);
    return true;
}

const char *framing_id_text(const struct schema_id *id, char out[SCHEMA_ID_TEXT_BYTES]) {
    if (!id->is_guid) {
        snprintf(out, SCHEMA_ID_TEXT_BYTES, "%d", id->number);
        return out;
    }
    for (size_t i = 0, size = 0; i < GUID_BYTES; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        size += (size_t)snprintf(out + size, SCHEMA_ID_TEXT_BYTES - size, "%s%02x", starts_group ? "-" : "",
                                 id->guid[i]);
    }
    return out;
}

const char *framing_id_kind(const struct schema_id *id) {
    return id->is_guid ? "GUID" : "number";
}
