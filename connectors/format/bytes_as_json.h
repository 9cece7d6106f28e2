/* Bytes that may not be text, as a JSON string. */
#ifndef WEIR_CONNECTORS_FORMAT_BYTES_AS_JSON_H
#define WEIR_CONNECTORS_FORMAT_BYTES_AS_JSON_H

#include "base/text/buffer.h"

/* UTF-8 with no NUL stays as it is. Anything else becomes 0x and hexadecimal digits, so that different keys
 * stay different. Bytes with no data are null. */
void binary_write_json(struct buffer *out, struct text bytes);

#endif
