/* Records in memory, to be taken in order. They are copied one after another into chunks, and a chunk is used
 * again once all its records are released. So only their times and addresses are sorted. */
#ifndef WEIR_STREAMS_ORDER_BACKLOG_H
#define WEIR_STREAMS_ORDER_BACKLOG_H

#include "streams/api/record.h"
#include "streams/order/wheel.h"

struct chunk;

/* Starts zeroed, but for `chunk_bytes`. */
struct backlog {
    size_t chunk_bytes;
    size_t bytes; /* Of the chunks in use, and of the wheel's entries. */
    struct chunk *filling, *spare;
    size_t spare_count;
    struct wheel_slot ready; /* Out of the wheel, and in order. */
    size_t taken;            /* Of those. */
    struct wheel wheel;
};

/* All that were copied or taken must have been released. */
void backlog_fini(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct record *record);
/* A copy that is not among the records to be taken. */
struct record backlog_copy(struct backlog *backlog, const struct record *record);
/* Finds the earliest record if it is before `limit`. No record may be added later that is before a limit,
 * unless all have been taken. */
bool backlog_peek(struct backlog *backlog, event_time limit, struct record *record);
/* Takes the one that was found. It lasts until it is released. */
void backlog_take(struct backlog *backlog);
void backlog_release(struct backlog *backlog, const struct record *record);
/* TIME_MAX if there is none. */
event_time backlog_earliest(const struct backlog *backlog);
void backlog_visit(const struct backlog *backlog, void (*visit)(void *context, const struct record *record),
                   void *context);

#endif
