/* Keys of a database that sort by a letter, and then by a number. */
#ifndef WEIR_CONNECTORS_SINK_SEQUENCE_KEY_H
#define WEIR_CONNECTORS_SINK_SEQUENCE_KEY_H

#include <endian.h>
#include <stdint.h>

#include "base/text/text.h"

struct sequence_key {
    char bytes[1 + sizeof(uint64_t)];
};

/* The text lies in `room`. */
static inline struct text sequence_key(struct sequence_key *room, char letter, uint64_t sequence) {
    sequence = htobe64(sequence);
    room->bytes[0] = letter;
    memcpy(room->bytes + 1, &sequence, sizeof sequence);
    return (struct text){room->bytes, sizeof room->bytes};
}

static inline uint64_t sequence_of_key(struct text key) {
    uint64_t sequence = 0;
    memcpy(&sequence, key.data + 1, sizeof sequence);
    return be64toh(sequence);
}

#endif
