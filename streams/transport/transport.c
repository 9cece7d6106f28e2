#include "streams/transport/transport.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/containers/hash.h"
#include "base/time/clock.h"

enum { BATCH = TRANSPORT_OWN_KINDS, CREDIT, PROGRESS, REPLY };
enum { BATCHES_IN_FLIGHT = 8, CREDIT_STEP = 4 };

/* Progress is sent this often even if there is none, so that silence means a cut. */
static const event_time PROGRESS_INTERVAL = 250 * MILLISECOND;

static const struct meter_family sent_family = {"weir_cluster_sent_bytes_total",
                                                "Bytes that nodes have sent each other, before TCP and TLS.",
                                                METER_COUNTER,
                                                {0}};

struct peer {
    struct peer_link *link;
    event_time silence;
};

struct remote_channel {
    struct transport *transport;
    uint32_t host, unacknowledged;
    uint64_t number;
    int fd; /* A semaphore: of the credit, or of the batches. */
    GAsyncQueue *batches;
};

struct transport {
    const struct layout *layout;
    event_time timeout;
    struct meter *sent;
    struct peer *peers; /* By host; its own has no link. */
    event_time ticked_at, reported_at;
    uint64_t reported; /* A digest of the progress that was sent last. */

    pthread_mutex_t lock; /* For all below. */
    pthread_cond_t replied;
    struct transport_job job;
    GHashTable *channels, *replies; /* By number, and by request_id. */
    uint64_t request_count;
    bool has_failed;
    uint32_t failed_host;
    struct error failure;
};

static void free_channel(void *item) {
    struct remote_channel *channel = item;
    close(channel->fd);
    g_async_queue_unref(channel->batches);
    free(channel);
}

struct transport *transport_open(const struct endpoint *endpoint, const struct layout *layout,
                                 struct meters *meters) {
    struct transport *transport = alloc_bytes(sizeof *transport);
    *transport =
        (struct transport){.layout = layout,
                           .timeout = endpoint_timeout(endpoint),
                           .sent = meters_use(meters, &sent_family, NULL),
                           .peers = alloc_zeroed(layout->host_count, sizeof *transport->peers),
                           .ticked_at = clock_steady(clock_system()),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .replied = PTHREAD_COND_INITIALIZER,
                           .channels = g_hash_table_new_full(NULL, NULL, NULL, free_channel),
                           .replies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)nng_msg_free)};
    for (uint32_t host = 0; host < layout->host_count; host++) {
        transport->peers[host] =
            (struct peer){host == layout->own ? NULL : link_open(endpoint, layout->hosts[host].address), 0};
    }
    return transport;
}

void transport_close(struct transport *transport) {
    for (uint32_t host = 0; host < transport->layout->host_count; host++)
        link_free(transport->peers[host].link);
    g_hash_table_unref(transport->channels);
    g_hash_table_unref(transport->replies);
    free(transport->peers);
    free(transport);
}

const struct layout *transport_layout(const struct transport *transport) {
    return transport->layout;
}

void transport_attach(struct transport *transport, struct transport_job job) {
    pthread_mutex_lock(&transport->lock);
    transport->job = job;
    if (job.fail && transport->has_failed) job.fail(job.context, &transport->failure);
    pthread_mutex_unlock(&transport->lock);
}

/* ---- Failure. */

void transport_fail(struct transport *transport, uint32_t host, const struct error *err) {
    pthread_mutex_lock(&transport->lock);
    if (!transport->has_failed) {
        transport->has_failed = true;
        transport->failed_host = host;
        transport->failure = *err;
        if (transport->job.fail) transport->job.fail(transport->job.context, err);
        pthread_cond_broadcast(&transport->replied);
        for (uint32_t other = 0; other < transport->layout->host_count; other++) {
            if (transport->peers[other].link) link_break(transport->peers[other].link);
        }
    }
    pthread_mutex_unlock(&transport->lock);
}

const struct error *transport_failure(struct transport *transport, uint32_t *host) {
    pthread_mutex_lock(&transport->lock);
    const struct error *failure = transport->has_failed ? &transport->failure : NULL;
    if (host && failure) *host = transport->failed_host;
    pthread_mutex_unlock(&transport->lock);
    return failure;
}

static void lose_host(struct transport *transport, uint32_t host, const char *how) {
    struct error err;
    error_set(&err, "the link from %s to %s %s", transport->layout->hosts[transport->layout->own].address,
              transport->layout->hosts[host].address, how);
    transport_fail(transport, host, &err);
}

/* ---- Messages and requests. */

/* Counts the message as sent. */
static struct envelope envelope_for(struct transport *transport, uint32_t kind, uint64_t subject,
                                    struct text payload) {
    meter_add(transport->sent, (int64_t)(payload.size + sizeof(struct envelope)));
    return (struct envelope){transport->layout->epoch, kind, transport->layout->own, subject};
}

void transport_send(struct transport *transport, uint32_t host, uint32_t kind, uint64_t subject,
                    struct text payload) {
    if (!transport_failure(transport, NULL) &&
        !link_send(transport->peers[host].link, envelope_for(transport, kind, subject, payload), payload))
        lose_host(transport, host, "broke");
}

/* For what the endpoint's own thread has to say. Neither a reply nor progress is wrong for coming late. */
static void post(struct transport *transport, uint32_t host, uint32_t kind, uint64_t subject,
                 struct text payload) {
    if (!transport_failure(transport, NULL))
        link_post(transport->peers[host].link, envelope_for(transport, kind, subject, payload), payload);
}

void transport_announce(struct transport *transport, uint32_t kind, struct text payload) {
    for (uint32_t host = 0; host < transport->layout->host_count; host++) {
        if (host != transport->layout->own) post(transport, host, kind, 0, payload);
    }
}

void transport_broadcast(struct transport *transport, uint32_t kind, uint64_t subject, struct text payload) {
    for (uint32_t host = 0; host < transport->layout->host_count; host++) {
        if (host != transport->layout->own) transport_send(transport, host, kind, subject, payload);
    }
}

uint64_t transport_request(struct transport *transport, uint32_t host, uint32_t kind, struct text payload) {
    pthread_mutex_lock(&transport->lock);
    uint64_t request_id = ++transport->request_count;
    pthread_mutex_unlock(&transport->lock);
    transport_send(transport, host, kind, request_id, payload);
    return request_id;
}

nng_msg *transport_await(struct transport *transport, uint64_t request_id) {
    void *reply = NULL;
    pthread_mutex_lock(&transport->lock);
    while (!g_hash_table_steal_extended(transport->replies, GSIZE_TO_POINTER(request_id), NULL, &reply) &&
           !transport->has_failed)
        pthread_cond_wait(&transport->replied, &transport->lock);
    pthread_mutex_unlock(&transport->lock);
    return reply;
}

void transport_reply(struct transport *transport, const struct envelope *request, struct text payload) {
    post(transport, request->host, REPLY, request->subject, payload);
}

/* ---- On the endpoint's thread. */

bool transport_receive(struct transport *transport, const struct envelope *envelope, nng_msg *payload) {
    struct peer *peer = &transport->peers[envelope->host];
    peer->silence = 0;
    if (envelope->kind < TRANSPORT_OWN_KINDS) return false;
    pthread_mutex_lock(&transport->lock);
    struct remote_channel *channel =
        g_hash_table_lookup(transport->channels, GSIZE_TO_POINTER(envelope->subject));
    if (envelope->kind == BATCH && channel) {
        g_async_queue_push(channel->batches, g_steal_pointer(&payload));
        eventfd_write(channel->fd, 1);
    } else if (envelope->kind == CREDIT && channel) {
        eventfd_write(channel->fd, CREDIT_STEP);
    } else if (envelope->kind == PROGRESS) {
        if (transport->job.context)
            transport->job.read_progress(transport->job.context, envelope->host, message_text(payload));
    } else if (envelope->kind == REPLY) {
        g_hash_table_insert(transport->replies, GSIZE_TO_POINTER(envelope->subject),
                            g_steal_pointer(&payload));
        pthread_cond_broadcast(&transport->replied);
    }
    pthread_mutex_unlock(&transport->lock);
    nng_msg_free(payload);
    return true;
}

/* Time for which this process stood still is not the others' silence. */
void transport_tick(struct transport *transport) {
    event_time now = clock_steady(clock_system()),
               passed = time_min(now - transport->ticked_at, PROGRESS_INTERVAL);
    transport->ticked_at = now;
    for (uint32_t host = 0; host < transport->layout->host_count; host++) {
        struct peer *peer = &transport->peers[host];
        if (!peer->link) continue;
        link_flush(peer->link);
        if (link_is_broken(peer->link)) lose_host(transport, host, "broke");
        if ((peer->silence += passed) > transport->timeout) lose_host(transport, host, "is silent");
    }
    pthread_mutex_lock(&transport->lock);
    struct buffer progress = {0};
    if (transport->job.context) transport->job.write_progress(transport->job.context, &progress);
    pthread_mutex_unlock(&transport->lock);
    uint64_t digest = hash_bytes(progress.data, progress.size);
    if (digest != transport->reported || now - transport->reported_at >= PROGRESS_INTERVAL) {
        transport->reported = digest;
        transport->reported_at = now;
        for (uint32_t host = 0; host < transport->layout->host_count; host++) {
            if (transport->peers[host].link) post(transport, host, PROGRESS, 0, buffer_text(&progress));
        }
    }
    buffer_fini(&progress);
}

/* ---- Channels. */

struct remote_channel *remote_channel_open(struct transport *transport, uint32_t host, uint64_t number,
                                           bool is_sending) {
    int fd = eventfd(is_sending ? BATCHES_IN_FLIGHT : 0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (fd < 0) return NULL;
    struct remote_channel *channel = alloc_bytes(sizeof *channel);
    *channel = (struct remote_channel){transport, host, 0,
                                       number,    fd,   g_async_queue_new_full((GDestroyNotify)nng_msg_free)};
    pthread_mutex_lock(&transport->lock);
    g_hash_table_insert(transport->channels, GSIZE_TO_POINTER(number), channel);
    pthread_mutex_unlock(&transport->lock);
    return channel;
}

int remote_channel_fd(const struct remote_channel *channel) {
    return channel->fd;
}

bool remote_channel_send(struct remote_channel *channel, struct text batch) {
    if (eventfd_read(channel->fd, &(eventfd_t){0})) return false;
    transport_send(channel->transport, channel->host, BATCH, channel->number, batch);
    return true;
}

nng_msg *remote_channel_receive(struct remote_channel *channel) {
    if (eventfd_read(channel->fd, &(eventfd_t){0})) return NULL;
    if (++channel->unacknowledged == CREDIT_STEP) {
        channel->unacknowledged = 0;
        transport_send(channel->transport, channel->host, CREDIT, channel->number, text_of(""));
    }
    return g_async_queue_pop(channel->batches);
}
