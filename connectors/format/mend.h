/* Rewrites the two things that JSON allows and simdjson refuses, so that they cost no event. */
#ifndef WEIR_CONNECTORS_FORMAT_MEND_H
#define WEIR_CONNECTORS_FORMAT_MEND_H

#include "base/text/buffer.h"

/* A number beyond 64 bits or a double's range becomes a string, and half a surrogate pair becomes U+FFFD. */
void json_mend(struct buffer *out, struct text json);

#endif
