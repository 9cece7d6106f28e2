/* The links between the processes of one layout, which are its hosts. It carries the channels between their
 * tasks, their sources' progress, and its user's messages and requests. Any thread may use it.
 *
 * When a link breaks, or a host is silent for too long, the whole transport fails. Nothing is sent again. */
#ifndef WEIR_STREAMS_TRANSPORT_TRANSPORT_H
#define WEIR_STREAMS_TRANSPORT_TRANSPORT_H

#include "base/report/meters.h"
#include "base/text/buffer.h"
#include "streams/transport/endpoint.h"

/* Its user's kinds of message are from 0 to below this. */
enum { TRANSPORT_OWN_KINDS = 1000 };

struct host {
    const char *address;
    uint32_t slots; /* It runs so many tasks of each node that is spread. The first host runs all the rest. */
};

struct layout {
    struct epoch epoch;
    struct host *hosts;
    uint32_t host_count, own;
};

/* The host of a spread node's nth task. */
static inline uint32_t layout_host(const struct layout *layout, uint32_t index) {
    uint32_t host = 0;
    while (index >= layout->hosts[host].slots) index -= layout->hosts[host++].slots;
    return host;
}

static inline uint32_t layout_slots(const struct layout *layout) {
    uint32_t slots = 0;
    for (uint32_t i = 0; i < layout->host_count; i++) slots += layout->hosts[i].slots;
    return slots;
}

struct transport;

/* Borrows all. */
struct transport *transport_open(const struct endpoint *endpoint, const struct layout *layout,
                                 struct meters *meters);
/* Nothing else may be using it. */
void transport_close(struct transport *transport);
const struct layout *transport_layout(const struct transport *transport);

/* From the endpoint's handler. False for a message of its user's, which it leaves to the caller. */
bool transport_receive(struct transport *transport, const struct envelope *envelope, nng_msg *payload);
void transport_tick(struct transport *transport);

/* Fails the job too, ends every wait to send or for a reply, and lets nothing more out. The first failure
 * counts. `host` is the one that is lost or at fault. */
void transport_fail(struct transport *transport, uint32_t host, const struct error *err);
/* NULL if it has none. `host` may be NULL. */
const struct error *transport_failure(struct transport *transport, uint32_t *host);

void transport_send(struct transport *transport, uint32_t host, uint32_t kind, uint64_t subject,
                    struct text payload);
/* To every other host. */
void transport_broadcast(struct transport *transport, uint32_t kind, uint64_t subject, struct text payload);

/* The same for what is not wrong for coming late. It never waits. */
void transport_announce(struct transport *transport, uint32_t kind, struct text payload);

/* Sends a message, and returns the id for transport_await(), which must follow. */
uint64_t transport_request(struct transport *transport, uint32_t host, uint32_t kind, struct text payload);
/* The caller frees the reply. NULL if the transport fails first. */
nng_msg *transport_await(struct transport *transport, uint64_t request_id);
/* It never waits, so the endpoint's thread may call it. */
void transport_reply(struct transport *transport, const struct envelope *request, struct text payload);

/* ---- For the files of streams/. */

/* It is called with the transport locked. */
struct transport_job {
    void (*write_progress)(void *context, struct buffer *out);
    /* The bytes are empty while that host has no job. */
    void (*read_progress)(void *context, uint32_t host, struct text bytes);
    void (*fail)(void *context, const struct error *err);
    void *context;
};

/* A zeroed one detaches it. */
void transport_attach(struct transport *transport, struct transport_job job);

/* This host's end of a channel to or from another. A link is shared, so a sender needs credit for each batch,
 * and a slow channel holds up no other. It lives as long as the transport. */
struct remote_channel;

/* Both hosts give it the same number. NULL if there is no descriptor left. */
struct remote_channel *remote_channel_open(struct transport *transport, uint32_t host, uint64_t number,
                                           bool is_sending);
/* Readable while the sender has credit, or the receiver a batch. */
int remote_channel_fd(const struct remote_channel *channel);
/* False if there is no credit. */
bool remote_channel_send(struct remote_channel *channel, struct text batch);
/* NULL if there is none. */
nng_msg *remote_channel_receive(struct remote_channel *channel);

#endif
