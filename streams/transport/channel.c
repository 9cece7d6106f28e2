#include "streams/transport/channel.h"

#include <inttypes.h>
#include <nng/protocol/pair0/pair.h>
#include <pthread.h>
#include <sched.h>

enum { BATCHES_BUFFERED = 4 }; /* At each end. */
enum { ROOM_BYTES_MIN = 4096 };

/* nng starts its threads with its first socket, and they inherit the caller's policy. */
static void start_threads(void) {
    const struct sched_param priority = {0};
    bool has_changed = sched_getscheduler(0) == SCHED_OTHER && !sched_setscheduler(0, SCHED_BATCH, &priority);
    nng_socket socket;
    if (!nng_pair0_open(&socket)) nng_close(socket);
    if (has_changed) sched_setscheduler(0, SCHED_OTHER, &priority);
}

void channels_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_threads);
}

bool channel_open(struct channel_end *sending, struct channel_end *receiving, const char *address,
                  uint32_t sender, struct error *err) {
    sending->next = receiving->next = (struct batch_header){.sender = sender};
    receiving->sender = sending;
    channels_prepare();
    int failure = nng_pair0_open(&receiving->socket);
    if (!failure) failure = nng_pair0_open(&sending->socket);
    if (!failure) failure = nng_socket_set_int(receiving->socket, NNG_OPT_RECVBUF, BATCHES_BUFFERED);
    if (!failure) failure = nng_socket_set_int(sending->socket, NNG_OPT_SENDBUF, BATCHES_BUFFERED);
    if (!failure) failure = nng_socket_get_int(receiving->socket, NNG_OPT_RECVFD, &receiving->ready_fd);
    if (!failure) failure = nng_socket_get_int(sending->socket, NNG_OPT_SENDFD, &sending->ready_fd);
    if (!failure) failure = nng_listen(receiving->socket, address, NULL, 0);
    if (!failure) failure = nng_dial(sending->socket, address, NULL, 0);
    return !failure ||
           error_set(err, "opening a channel between tasks: %s%s", nng_strerror(failure),
                     failure == NNG_ENOFILES ? "; lower the parallelism, or raise `ulimit -n`" : "");
}

bool channel_open_remote(struct channel_end *end, struct transport *transport, uint32_t host, uint64_t number,
                         bool is_sending, uint32_t sender, struct error *err) {
    end->next = (struct batch_header){.sender = sender};
    end->sender = is_sending ? end : NULL;
    end->remote = remote_channel_open(transport, host, number, is_sending);
    if (!end->remote) return error_from_errno(err, "opening a channel to another node");
    end->ready_fd = remote_channel_fd(end->remote);
    return true;
}

void channel_close(struct channel_end *end) {
    if (nng_socket_id(end->socket) > 0) nng_close(end->socket);
    nng_msg_free(end->open);
    for (size_t i = 0; i < SPARE_BATCHES; i++) nng_msg_free(end->spares[i]);
}

static nng_msg *spare_or_new(struct channel_end *end) {
    nng_msg *batch = NULL;
    for (size_t i = 0; i < SPARE_BATCHES && !batch; i++) batch = atomic_exchange(&end->spares[i], NULL);
    if (!batch && nng_msg_alloc(&batch, 0)) alloc_exhausted(0);
    return batch;
}

/* Room doubles from a little, so a quiet channel stays small. Within the capacity that a message has had
 * before, nng only changes its length. */
void channel_make_room(struct channel_end *end, size_t size) {
    size_t capacity = ROOM_BYTES_MIN;
    while (capacity < end->size + size) capacity *= 2;
    if (!end->open) end->open = spare_or_new(end);
    if (nng_msg_realloc(end->open, sizeof end->next + capacity)) alloc_exhausted(capacity);
    end->elements = (char *)nng_msg_body(end->open) + sizeof end->next;
    end->capacity = capacity;
}

nng_msg *channel_seal(struct channel_end *end) {
    nng_msg *batch = end->open;
    INVARIANT(batch);
    memcpy(nng_msg_body(batch), &end->next, sizeof end->next);
    nng_msg_chop(batch, end->capacity - end->size);
    end->next.number++;
    end->open = NULL;
    end->size = end->capacity = 0;
    return batch;
}

void channel_recycle(struct channel_end *end, nng_msg *batch) {
    bool is_usual = end->sender && nng_msg_len(batch) <= 2 * (size_t)BATCH_BYTES;
    for (size_t i = 0; i < SPARE_BATCHES && batch && is_usual; i++)
        batch = atomic_exchange(&end->sender->spares[i], batch);
    nng_msg_free(batch);
}

static enum channel_result result_of(int failure, struct error *err) {
    if (!failure) return CHANNEL_DONE;
    if (failure == NNG_EAGAIN) return CHANNEL_WAIT;
    error_set(err, "a channel between tasks broke: %s", nng_strerror(failure));
    return CHANNEL_FAILED;
}

enum channel_result channel_send(struct channel_end *end, nng_msg *batch, struct error *err) {
    if (!end->remote) return result_of(nng_sendmsg(end->socket, batch, NNG_FLAG_NONBLOCK), err);
    if (!remote_channel_send(end->remote, message_text(batch))) return CHANNEL_WAIT;
    channel_recycle(end, batch);
    return CHANNEL_DONE;
}

enum channel_result channel_receive(struct channel_end *end, nng_msg **batch, struct error *err) {
    if (end->remote) *batch = remote_channel_receive(end->remote);
    enum channel_result result = !end->remote
                                     ? result_of(nng_recvmsg(end->socket, batch, NNG_FLAG_NONBLOCK), err)
                                 : *batch ? CHANNEL_DONE
                                          : CHANNEL_WAIT;
    if (result != CHANNEL_DONE) return result;
    if (nng_msg_len(*batch) >= sizeof end->next &&
        memcmp(nng_msg_body(*batch), &end->next, sizeof end->next) == 0) {
        end->next.number++;
        return CHANNEL_DONE;
    }
    nng_msg_free(*batch);
    error_set(err, "batch %" PRIu64 " from task %" PRIu64 " was lost", end->next.number, end->next.sender);
    return CHANNEL_FAILED;
}

struct text channel_elements(nng_msg *batch) {
    return (struct text){(char *)nng_msg_body(batch) + sizeof(struct batch_header),
                         nng_msg_len(batch) - sizeof(struct batch_header)};
}
