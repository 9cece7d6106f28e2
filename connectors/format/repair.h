/* Rewrites what simdjson refuses in the value of one field, so that it does not cost the whole event. Meters
 * and messages call such an event mended. */
#ifndef WEIR_CONNECTORS_FORMAT_REPAIR_H
#define WEIR_CONNECTORS_FORMAT_REPAIR_H

#include "base/text/buffer.h"

/* A number beyond 64 bits or a double's range becomes a string, and half a surrogate pair becomes U+FFFD.
 * Both are valid JSON. Returns whether it also met any of these, which are not:
 *
 *   - a byte that is not UTF-8, which becomes U+FFFD;
 *   - NaN or Infinity, which become null;
 *   - in a string, a control character, or a backslash that starts no escape, which stand for themselves. */
bool json_repair(struct buffer *out, struct text json);
/* The same for a parser whose integers end at 2^63. */
void json_repair_for_jansson(struct buffer *out, struct text json);
/* Puts every number of valid JSON in quotes, so that a parser gives its spelling. */
void json_quote_numbers(struct buffer *out, struct text json);

#endif
