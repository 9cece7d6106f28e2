/* Messages between processes. Each listens on one nng socket, and dials a link for whatever it sends.
 *
 * A link keeps order and never reconnects, so what arrives is always the start of what was sent. */
#ifndef WEIR_STREAMS_TRANSPORT_ENDPOINT_H
#define WEIR_STREAMS_TRANSPORT_ENDPOINT_H

#include <nng/nng.h>

#include "base/report/error.h"
#include "base/report/log.h"
#include "base/text/text.h"
#include "base/time/event_time.h"
#include "streams/transport/credentials.h"

struct endpoint_settings {
    const char *listen; /* HOST:PORT */
    /* All NULL, or both ends of a link need a certificate from that authority, and the end that listens needs
     * one that names the host that is dialled. */
    struct credential_files tls;
    const char *advertised; /* With TLS: the HOST:PORT that others dial. */
    const struct log *log;  /* With TLS: for handshakes that fail. */
    event_time timeout;     /* For a send, and for a silent process. */
};

/* Names one layout of a job: the epoch of the leader that made it, and its number among that leader's. */
struct epoch {
    uint64_t leader, layout;
};

/* It follows the payload, which so stays aligned. Every release must read it, to refuse the others. */
struct envelope {
    struct epoch epoch;
    uint32_t kind, host; /* The sender's number in that layout. */
    uint64_t subject;
};

/* Both are called on the endpoint's own thread, and must not wait for long. In particular they must post, and
 * not send: two processes whose receiving threads each wait for room in a link to the other would wait for
 * ever.
 */
struct endpoint_handler {
    void (*receive)(void *context, const struct envelope *envelope, nng_msg *payload); /* Takes it over. */
    void (*tick)(void *context); /* About a hundred times a second. */
    void *context;
};

struct endpoint;
struct peer_link;

/* Borrows the settings, which must outlive its links too. */
struct endpoint *endpoint_open(const struct endpoint_settings *settings, struct endpoint_handler handler,
                               struct error *err);
/* Accepts NULL. */
void endpoint_close(struct endpoint *endpoint);
event_time endpoint_timeout(const struct endpoint *endpoint);

/* It does not wait: messages are kept until the other end answers. A link that cannot be made is broken. */
struct peer_link *link_open(const struct endpoint *endpoint, const char *address);
/* Accepts NULL. No send may be under way. Logs it if TLS is why the link was never made. */
void link_free(struct peer_link *link);
/* The rest are for any thread. A send that fails breaks the link. */
bool link_send(struct peer_link *link, struct envelope envelope, struct text payload);
/* It never waits. If the link is full, the message is kept for link_flush(), and so may be overtaken by those
 * that are sent, though not by those that are posted. */
void link_post(struct peer_link *link, struct envelope envelope, struct text payload);
void link_flush(struct peer_link *link);
bool link_is_broken(const struct peer_link *link);
/* Breaks it, and ends the sends that wait. */
void link_break(struct peer_link *link);

static inline struct text message_text(nng_msg *message) {
    return (struct text){nng_msg_body(message), nng_msg_len(message)};
}

static inline bool epoch_equal(struct epoch a, struct epoch b) {
    return a.leader == b.leader && a.layout == b.layout;
}

static inline bool epoch_before(struct epoch a, struct epoch b) {
    return a.leader < b.leader || (a.leader == b.leader && a.layout < b.layout);
}

#endif
