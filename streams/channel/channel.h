/* One direction between two tasks: an nng pair socket at each end, carrying numbered batches.
 *
 * nng keeps order and pushes back, but loses messages silently when a connection breaks. So the receiver
 * checks the numbers, and the sockets are closed only after both tasks have finished. Nothing here waits. */
#ifndef WEIR_STREAMS_CHANNEL_CHANNEL_H
#define WEIR_STREAMS_CHANNEL_CHANNEL_H

#include <nng/nng.h>

#include "streams/channel/batch.h"

enum channel_result { CHANNEL_DONE, CHANNEL_WAIT, CHANNEL_FAILED };

/* Each end belongs to one task. Starts zeroed. */
struct channel_end {
    nng_socket socket;
    int ready_fd; /* Readable when this end can make progress. */
    struct batch_header next;
};

/* `address` is an nng URL that nothing else uses. The ends must be closed even if this fails. */
bool channel_open(struct channel_end *sending, struct channel_end *receiving, const char *address,
                  uint32_t sender, struct error *err);
void channel_close(struct channel_end *end);

/* Makes the next batch from elements. */
nng_msg *channel_seal(struct channel_end *end, struct text elements);
/* The batch stays the caller's unless the result is CHANNEL_DONE. */
enum channel_result channel_send(struct channel_end *end, nng_msg *batch, struct error *err);
/* The caller frees the batch with nng_msg_free(). */
enum channel_result channel_receive(struct channel_end *end, nng_msg **batch, struct error *err);
struct text channel_elements(nng_msg *batch);

#endif
