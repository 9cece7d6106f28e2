/* Broadcast events: events of an operator's own types that bypass the partitioner.
 *
 * One goes to the next operator in its sender's chain that subscribes to its type. If there is none, it goes
 * to every task at the far end of each of the chain's edges, feedback edges too, where some operator
 * subscribes. On each channel it keeps its place among the records and watermarks. It goes no further unless
 * its handler sends it again. A handler runs on its operator's task with no current key, so it may visit all
 * of that task's state. */
#ifndef WEIR_STREAMS_API_BROADCAST_H
#define WEIR_STREAMS_API_BROADCAST_H

#include "base/memory/arena.h"
#include "base/text/buffer.h"

struct broadcast_type {
    const char *name; /* It identifies the type on a channel, so it is unique in a job. */
    /* An event is either a struct of this size, sent as it is, or it has a codec. The bytes may go to another
     * process, so no pointer in them is to be followed. */
    size_t plain_size;
    void (*encode)(struct buffer *out, const void *event);
    /* May borrow from the bytes, which are aligned to 8. NULL if they are damaged. */
    const void *(*decode)(struct text bytes, struct arena *arena);
};

/* Borrowed for the call. */
struct broadcast {
    uint32_t sender; /* Its index among the tasks of its node. */
    const void *event;
};

enum delivery {
    DELIVER_EACH, /* One copy at a time, as it arrives. */
    /* The nth copies of all senders together, when the last of them arrives. No channel is blocked meanwhile.
     * The senders on feedback edges and those on others are aligned apart, and one that has ended is left
     * out. */
    DELIVER_ALIGNED,
};

struct subscription {
    const struct broadcast_type *type; /* NULL ends a list. */
    enum delivery delivery;
    void (*handle)(void *self, const struct broadcast *copies, size_t count);
};

#endif
