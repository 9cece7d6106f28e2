/* What flows between operators. */
#ifndef WEIR_STREAMS_API_RECORD_H
#define WEIR_STREAMS_API_RECORD_H

#include <stddef.h>
#include <stdint.h>

#include "base/time/event_time.h"

/* The data is borrowed for the call, and aligned to 8 bytes. Across a channel it must hold no pointers. */
struct record {
    event_time time;
    uint64_t rank[2]; /* Orders the records of one time. */
    const void *data;
    size_t size;
};

/* How an input ends. */
struct ending {
    /* The job was told to stop, and there is more input for a later run: nothing may be concluded from the
     * end. */
    bool stopped;
    bool drain;           /* Otherwise: whether every timer is to fire, however late it is due... */
    event_time watermark; /* ...and the time just after the last record. */
};

/* A key belongs to one of a fixed number of groups, and each task owns a range of them. */
enum { KEY_GROUP_BITS = 10 };

static inline uint32_t key_owner(uint64_t key_hash, uint32_t parallelism) {
    return (uint32_t)(((key_hash >> (64 - KEY_GROUP_BITS)) * parallelism) >> KEY_GROUP_BITS);
}

#endif
