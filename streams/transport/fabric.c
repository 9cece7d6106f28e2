#include "streams/transport/fabric.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/time/clock.h"

enum { BATCH = FABRIC_OWN_KINDS, CREDIT, PROGRESS, ANSWER };
enum { BATCHES_IN_FLIGHT = 8, CREDIT_STEP = 4 };

/* Progress is sent this often even if there is none, so that silence means a cut. */
static const event_time PROGRESS_INTERVAL = 250 * MILLISECOND;

static const struct meter_family sent_family = {"weir_cluster_sent_bytes_total",
                                                "Bytes that nodes have sent each other, before TCP and TLS.",
                                                METER_COUNTER,
                                                {0}};

struct peer {
    struct mesh_link *link;
    event_time progress;
    event_time silence;
};

struct tunnel {
    struct fabric *fabric;
    uint32_t host, unpaid;
    uint64_t number;
    int fd; /* A semaphore: of the credit, or of the batches. */
    GAsyncQueue *batches;
};

struct fabric {
    const struct layout *layout;
    event_time patience;
    struct meter *sent;
    struct peer *peers; /* By host; its own has no link. */
    event_time ticked_at, told_at, told;

    pthread_mutex_t lock; /* For all below. */
    pthread_cond_t answered;
    struct fabric_job job;
    GHashTable *tunnels, *answers; /* By number, and by ticket. */
    uint64_t tickets;
    bool has_failed;
    uint32_t culprit;
    struct error failure;
};

static void free_tunnel(void *item) {
    struct tunnel *tunnel = item;
    close(tunnel->fd);
    g_async_queue_unref(tunnel->batches);
    free(tunnel);
}

struct fabric *fabric_open(const struct mesh *mesh, const struct layout *layout, struct meters *meters) {
    struct fabric *fabric = alloc_bytes(sizeof *fabric);
    *fabric =
        (struct fabric){.layout = layout,
                        .patience = mesh_patience(mesh),
                        .sent = meters_use(meters, &sent_family, NULL),
                        .peers = alloc_zeroed(layout->host_count, sizeof *fabric->peers),
                        .ticked_at = clock_steady(clock_system()),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .answered = PTHREAD_COND_INITIALIZER,
                        .tunnels = g_hash_table_new_full(NULL, NULL, NULL, free_tunnel),
                        .answers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)nng_msg_free)};
    for (uint32_t host = 0; host < layout->host_count; host++) {
        fabric->peers[host] = host == layout->own
                                  ? (struct peer){.progress = TIME_MAX}
                                  : (struct peer){link_open(mesh, layout->hosts[host].address), TIME_MIN, 0};
    }
    return fabric;
}

void fabric_close(struct fabric *fabric) {
    if (!fabric) return;
    for (uint32_t host = 0; host < fabric->layout->host_count; host++) link_free(fabric->peers[host].link);
    g_hash_table_unref(fabric->tunnels);
    g_hash_table_unref(fabric->answers);
    free(fabric->peers);
    free(fabric);
}

const struct layout *fabric_layout(const struct fabric *fabric) {
    return fabric->layout;
}

void fabric_attach(struct fabric *fabric, struct fabric_job job) {
    pthread_mutex_lock(&fabric->lock);
    fabric->job = job;
    if (job.fail && fabric->has_failed) job.fail(job.context, &fabric->failure);
    pthread_mutex_unlock(&fabric->lock);
}

/* ---- Failure. */

void fabric_fail(struct fabric *fabric, uint32_t host, const struct error *err) {
    pthread_mutex_lock(&fabric->lock);
    if (!fabric->has_failed) {
        fabric->has_failed = true;
        fabric->culprit = host;
        fabric->failure = *err;
        if (fabric->job.fail) fabric->job.fail(fabric->job.context, err);
        pthread_cond_broadcast(&fabric->answered);
    }
    pthread_mutex_unlock(&fabric->lock);
}

const struct error *fabric_failure(struct fabric *fabric, uint32_t *host) {
    pthread_mutex_lock(&fabric->lock);
    const struct error *failure = fabric->has_failed ? &fabric->failure : NULL;
    if (host && failure) *host = fabric->culprit;
    pthread_mutex_unlock(&fabric->lock);
    return failure;
}

void fabric_cut(struct fabric *fabric) {
    for (uint32_t host = 0; host < fabric->layout->host_count; host++) {
        if (fabric->peers[host].link) link_cut(fabric->peers[host].link);
    }
}

static void lose(struct fabric *fabric, uint32_t host, const char *how) {
    struct error err;
    error_set(&err, "the link from %s to %s %s", fabric->layout->hosts[fabric->layout->own].address,
              fabric->layout->hosts[host].address, how);
    fabric_fail(fabric, host, &err);
}

/* ---- Messages and questions. */

/* Counts the message as sent. */
static struct envelope envelope_for(struct fabric *fabric, uint32_t kind, uint64_t subject,
                                    struct text payload) {
    meter_add(fabric->sent, (int64_t)(payload.size + sizeof(struct envelope)));
    return (struct envelope){fabric->layout->epoch, kind, fabric->layout->own, subject};
}

void fabric_send(struct fabric *fabric, uint32_t host, uint32_t kind, uint64_t subject, struct text payload) {
    if (!fabric_failure(fabric, NULL) &&
        !link_send(fabric->peers[host].link, envelope_for(fabric, kind, subject, payload), payload))
        lose(fabric, host, "broke");
}

/* For what the mesh's own thread has to say. Neither an answer nor progress is wrong for coming late. */
static void post(struct fabric *fabric, uint32_t host, uint32_t kind, uint64_t subject, struct text payload) {
    if (!fabric_failure(fabric, NULL))
        link_post(fabric->peers[host].link, envelope_for(fabric, kind, subject, payload), payload);
}

void fabric_tell(struct fabric *fabric, uint32_t kind, uint64_t subject, struct text payload) {
    for (uint32_t host = 0; host < fabric->layout->host_count; host++) {
        if (host != fabric->layout->own) fabric_send(fabric, host, kind, subject, payload);
    }
}

uint64_t fabric_ask(struct fabric *fabric, uint32_t host, uint32_t kind, struct text payload) {
    pthread_mutex_lock(&fabric->lock);
    uint64_t ticket = ++fabric->tickets;
    pthread_mutex_unlock(&fabric->lock);
    fabric_send(fabric, host, kind, ticket, payload);
    return ticket;
}

nng_msg *fabric_await(struct fabric *fabric, uint64_t ticket) {
    void *answer = NULL;
    pthread_mutex_lock(&fabric->lock);
    while (!g_hash_table_steal_extended(fabric->answers, GSIZE_TO_POINTER(ticket), NULL, &answer) &&
           !fabric->has_failed)
        pthread_cond_wait(&fabric->answered, &fabric->lock);
    pthread_mutex_unlock(&fabric->lock);
    return answer;
}

void fabric_answer(struct fabric *fabric, const struct envelope *question, struct text payload) {
    post(fabric, question->host, ANSWER, question->subject, payload);
}

/* ---- On the mesh's thread. */

bool fabric_take(struct fabric *fabric, const struct envelope *envelope, nng_msg *payload) {
    struct peer *peer = &fabric->peers[envelope->host];
    peer->silence = 0;
    if (envelope->kind < FABRIC_OWN_KINDS) return false;
    pthread_mutex_lock(&fabric->lock);
    struct tunnel *tunnel = g_hash_table_lookup(fabric->tunnels, GSIZE_TO_POINTER(envelope->subject));
    if (envelope->kind == BATCH && tunnel) {
        g_async_queue_push(tunnel->batches, g_steal_pointer(&payload));
        eventfd_write(tunnel->fd, 1);
    } else if (envelope->kind == CREDIT && tunnel) {
        eventfd_write(tunnel->fd, CREDIT_STEP);
    } else if (envelope->kind == PROGRESS) {
        peer->progress = (event_time)envelope->subject;
        event_time least = TIME_MAX;
        for (uint32_t host = 0; host < fabric->layout->host_count; host++)
            least = time_min(least, fabric->peers[host].progress);
        if (fabric->job.context) fabric->job.progress_elsewhere(fabric->job.context, least);
    } else if (envelope->kind == ANSWER) {
        g_hash_table_insert(fabric->answers, GSIZE_TO_POINTER(envelope->subject), g_steal_pointer(&payload));
        pthread_cond_broadcast(&fabric->answered);
    }
    pthread_mutex_unlock(&fabric->lock);
    nng_msg_free(payload);
    return true;
}

/* Time for which this process stood still is not the others' silence. */
void fabric_tick(struct fabric *fabric) {
    event_time now = clock_steady(clock_system()),
               passed = time_min(now - fabric->ticked_at, PROGRESS_INTERVAL);
    fabric->ticked_at = now;
    for (uint32_t host = 0; host < fabric->layout->host_count; host++) {
        struct peer *peer = &fabric->peers[host];
        if (!peer->link) continue;
        link_flush(peer->link);
        if (link_is_broken(peer->link)) lose(fabric, host, "broke");
        if ((peer->silence += passed) > fabric->patience) lose(fabric, host, "is silent");
    }
    pthread_mutex_lock(&fabric->lock);
    event_time progress = fabric->job.context ? fabric->job.own_progress(fabric->job.context) : TIME_MIN;
    pthread_mutex_unlock(&fabric->lock);
    if (progress == fabric->told && now - fabric->told_at < PROGRESS_INTERVAL) return;
    fabric->told = progress;
    fabric->told_at = now;
    for (uint32_t host = 0; host < fabric->layout->host_count; host++) {
        if (fabric->peers[host].link) post(fabric, host, PROGRESS, (uint64_t)progress, text_of(""));
    }
}

/* ---- Channels. */

struct tunnel *tunnel_open(struct fabric *fabric, uint32_t host, uint64_t number, bool is_sending) {
    int fd = eventfd(is_sending ? BATCHES_IN_FLIGHT : 0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (fd < 0) return NULL;
    struct tunnel *tunnel = alloc_bytes(sizeof *tunnel);
    *tunnel =
        (struct tunnel){fabric, host, 0, number, fd, g_async_queue_new_full((GDestroyNotify)nng_msg_free)};
    pthread_mutex_lock(&fabric->lock);
    g_hash_table_insert(fabric->tunnels, GSIZE_TO_POINTER(number), tunnel);
    pthread_mutex_unlock(&fabric->lock);
    return tunnel;
}

int tunnel_fd(const struct tunnel *tunnel) {
    return tunnel->fd;
}

bool tunnel_send(struct tunnel *tunnel, struct text batch) {
    if (eventfd_read(tunnel->fd, &(eventfd_t){0})) return false;
    fabric_send(tunnel->fabric, tunnel->host, BATCH, tunnel->number, batch);
    return true;
}

nng_msg *tunnel_receive(struct tunnel *tunnel) {
    if (eventfd_read(tunnel->fd, &(eventfd_t){0})) return NULL;
    if (++tunnel->unpaid == CREDIT_STEP) {
        tunnel->unpaid = 0;
        fabric_send(tunnel->fabric, tunnel->host, CREDIT, tunnel->number, text_of(""));
    }
    return g_async_queue_pop(tunnel->batches);
}
