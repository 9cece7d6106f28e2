/* What is kept of a record that could not be handled. */
#ifndef WEIR_CONNECTORS_SINK_DEAD_LETTER_H
#define WEIR_CONNECTORS_SINK_DEAD_LETTER_H

#include "streams/api/operator.h"

struct dead_letter {
    const char *stream, *position, *reason;
    struct text bytes;
};

/* Among events, a sink record for the dead-letter output has this as its first rank. */
enum { RANK_DEAD_LETTER = 1 };

void dead_letter_emit(struct stage *stage, const struct dead_letter *letter);

#endif
