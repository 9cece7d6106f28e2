/* A list of changes to a database: ( kind | key | value or end of the range )... Checkpoints hold such lists.
 */
#ifndef WEIR_STREAMS_STATE_CHANGES_H
#define WEIR_STREAMS_STATE_CHANGES_H

#include "base/value/wire.h"

enum change_kind { CHANGE_PUT, CHANGE_DELETE, CHANGE_DELETE_RANGE };

static inline void changes_add(struct buffer *changes, enum change_kind kind, struct text key,
                               struct text other) {
    wire_put(changes, kind);
    wire_put_text(changes, key);
    wire_put_text(changes, other);
}

/* Puts them in the order of their keys, as far as that leaves their effect the same. RocksDB then takes them
 * in half the time. */
void changes_sort(struct buffer *changes);

#endif
