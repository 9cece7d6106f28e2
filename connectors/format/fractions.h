/* simdjson gives every fraction as a double. That is enough for up to 15 digits, since arithmetic gets the
 * decimal back from it. A fraction of 16 to 18 digits is held as an integer and a scale, so its digits have
 * to be found in the text again. A scan finds them without parsing, and matches them to slots by their
 * doubles. */
#ifndef WEIR_CONNECTORS_FORMAT_FRACTIONS_H
#define WEIR_CONNECTORS_FORMAT_FRACTIONS_H

#include "connectors/format/lookup.h"

/* False if it cannot tell which slot has which digits. Then the JSON must be parsed again for its spellings.
 */
bool fractions_restore(const struct slots *slots, struct text json);

#endif
