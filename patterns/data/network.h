/* Address ranges. An IPv4 address is held in its IPv6 form, so ::ffff:10.0.0.1 is in 10.0.0.0/8. */
#ifndef WEIR_PATTERNS_DATA_NETWORK_H
#define WEIR_PATTERNS_DATA_NETWORK_H

#include <stdint.h>

#include "base/text/text.h"

/* Its bytes are the key of a row in a table of ranges, so checkpoints hold them. */
struct network {
    uint8_t address[16], prefix_bits;
};

/* An address with no `/bits` is a range of one. A port, brackets and a zone are passed over. */
bool network_parse(struct text text, struct network *network);
bool network_contains(const struct network *outer, const struct network *inner);

/* Shortens the prefix to `bits`, and clears the rest of the address. */
struct network network_widen(struct network network, unsigned bits);

#endif
