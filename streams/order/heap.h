/* Records, earliest first: by time, then rank, then bytes. A 4-ary heap that owns no data. Starts zeroed. */
#ifndef WEIR_STREAMS_ORDER_HEAP_H
#define WEIR_STREAMS_ORDER_HEAP_H

#include "streams/api/record.h"

struct record_heap {
    struct record *items;
    size_t count, capacity;
};

bool record_precedes(const struct record *a, const struct record *b);

void record_heap_fini(struct record_heap *heap);
void record_heap_push(struct record_heap *heap, struct record record);
/* The heap must not be empty. */
struct record record_heap_pop(struct record_heap *heap);

#endif
