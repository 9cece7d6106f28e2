/* One direction between two tasks, carrying numbered batches: an nng pair socket at each end, or between
 * hosts a remote channel.
 *
 * nng keeps order and pushes back, but loses messages silently when a connection breaks. So the receiver
 * checks the numbers, and the sockets are closed only after both tasks have finished. Nothing here waits. */
#ifndef WEIR_STREAMS_TRANSPORT_CHANNEL_H
#define WEIR_STREAMS_TRANSPORT_CHANNEL_H

#include <nng/nng.h>
#include <stdatomic.h>

#include "streams/transport/batch.h"
#include "streams/transport/transport.h"

enum channel_result { CHANNEL_DONE, CHANNEL_WAIT, CHANNEL_FAILED };

enum { SPARE_BATCHES = 4 };

/* Each end belongs to one task. Starts zeroed. */
struct channel_end {
    nng_socket socket;
    struct remote_channel *remote; /* NULL if both ends are in this process. */
    int ready_fd;                  /* Readable when this end can make progress. */
    struct batch_header next;

    /* The sender writes elements straight into the message that will carry them. */
    nng_msg *open;
    char *elements;
    size_t size, capacity;

    /* nng clears every new message, so the receiver gives those that it has read back to the sender. */
    _Atomic(nng_msg *) spares[SPARE_BATCHES];
    struct channel_end *sender;
};

/* Comes before any other use of nng. Its threads wake one another while they hold locks, so they are made not
 * to preempt whoever wakes them. That spares most thread switches when the cores are busy. */
void channels_prepare(void);

/* `address` is an nng URL that nothing else uses. The ends must be closed even if this fails. */
bool channel_open(struct channel_end *sending, struct channel_end *receiving, const char *address,
                  uint32_t sender, struct error *err);
/* For the one end that is on this host. `host` has the other. */
bool channel_open_remote(struct channel_end *end, struct transport *transport, uint32_t host, uint64_t number,
                         bool is_sending, uint32_t sender, struct error *err);
void channel_close(struct channel_end *end);

/* Gives the open batch room for `size` more bytes. */
void channel_make_room(struct channel_end *end, size_t size);

static inline void channel_add(struct channel_end *end, enum item_type type, const struct record *record) {
    size_t size = batch_item_bytes(record);
    if (end->size + size > end->capacity) channel_make_room(end, size);
    batch_write((struct batch_item *)(end->elements + end->size), type, record);
    end->size += size;
}

/* Makes the next batch from the elements that have been added, of which there must be some. */
nng_msg *channel_seal(struct channel_end *end);
/* The batch stays the caller's unless the result is CHANNEL_DONE. */
enum channel_result channel_send(struct channel_end *end, nng_msg *batch, struct error *err);
/* The caller ends the batch with channel_recycle() or nng_msg_free(). */
enum channel_result channel_receive(struct channel_end *end, nng_msg **batch, struct error *err);
struct text channel_elements(nng_msg *batch);
void channel_recycle(struct channel_end *end, nng_msg *batch);

#endif
