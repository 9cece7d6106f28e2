/* The links between the processes of one layout, which are its hosts. It carries the channels between their
 * tasks, their sources' progress, and its user's messages and questions. Any thread may use it.
 *
 * When a link breaks, or a host is silent for too long, the whole fabric fails. Nothing is sent again. */
#ifndef WEIR_STREAMS_TRANSPORT_FABRIC_H
#define WEIR_STREAMS_TRANSPORT_FABRIC_H

#include "base/report/meters.h"
#include "base/text/buffer.h"
#include "streams/transport/mesh.h"

/* Its user's kinds of message are from 0 to below this. */
enum { FABRIC_OWN_KINDS = 1000 };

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

struct fabric;

/* Borrows all. */
struct fabric *fabric_open(const struct mesh *mesh, const struct layout *layout, struct meters *meters);
/* Accepts NULL. Nothing else may be using it. */
void fabric_close(struct fabric *fabric);
const struct layout *fabric_layout(const struct fabric *fabric);

/* From the mesh's handler. False for a message of its user's, which it leaves to the caller. */
bool fabric_take(struct fabric *fabric, const struct envelope *envelope, nng_msg *payload);
void fabric_tick(struct fabric *fabric);

/* Fails the job too, ends every wait for an answer, and lets nothing more out. The first failure counts.
 * `host` is the one that is lost or at fault. */
void fabric_fail(struct fabric *fabric, uint32_t host, const struct error *err);
/* NULL if it has none. `host` may be NULL. */
const struct error *fabric_failure(struct fabric *fabric, uint32_t *host);
/* After a failure: ends the sends that wait. */
void fabric_cut(struct fabric *fabric);

void fabric_send(struct fabric *fabric, uint32_t host, uint32_t kind, uint64_t subject, struct text payload);
/* To every other host. */
void fabric_tell(struct fabric *fabric, uint32_t kind, uint64_t subject, struct text payload);

/* Sends a message, and returns the ticket for fabric_await(), which must follow. */
uint64_t fabric_ask(struct fabric *fabric, uint32_t host, uint32_t kind, struct text payload);
/* The caller frees the answer. NULL if the fabric fails first. */
nng_msg *fabric_await(struct fabric *fabric, uint64_t ticket);
/* It never waits, so the mesh's thread may call it. */
void fabric_answer(struct fabric *fabric, const struct envelope *question, struct text payload);

/* ---- For the files of streams/. */

/* It is called with the fabric locked. */
struct fabric_job {
    event_time (*own_progress)(void *context);
    void (*progress_elsewhere)(void *context, event_time least);
    void (*fail)(void *context, const struct error *err);
    void *context;
};

/* A zeroed one detaches it. */
void fabric_attach(struct fabric *fabric, struct fabric_job job);

/* This host's end of a channel to or from another. A link is shared, so a sender needs credit for each batch,
 * and a slow channel holds up no other. It lives as long as the fabric. */
struct tunnel;

/* Both hosts give it the same number. NULL if there is no descriptor left. */
struct tunnel *tunnel_open(struct fabric *fabric, uint32_t host, uint64_t number, bool is_sending);
/* Readable while the sender has credit, or the receiver a batch. */
int tunnel_fd(const struct tunnel *tunnel);
/* False if there is no credit. */
bool tunnel_send(struct tunnel *tunnel, struct text batch);
/* NULL if there is none. */
nng_msg *tunnel_receive(struct tunnel *tunnel);

#endif
