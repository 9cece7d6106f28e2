/* nng 1.5 aborts if a socket is closed just as a wait on it times out. So waits are short, flags end them,
 * and a socket is closed only when no thread uses it. */
#include "streams/transport/endpoint.h"

#include <glib.h>
#include <nng/protocol/pipeline0/pull.h>
#include <nng/protocol/pipeline0/push.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory/alloc.h"
#include "base/time/clock.h"
#include "streams/transport/channel.h"

enum { TICK_MS = 10, MESSAGES_BUFFERED = 4096, MESSAGE_BYTES_MAX = INT32_MAX };

struct endpoint {
    const struct endpoint_settings *settings;
    struct endpoint_handler handler;
    struct credentials *credentials; /* NULL without TLS. */
    nng_socket socket;
    nng_listener listener;
    bool is_listening;
    int readable_fd;
    GThread *thread;
    atomic_bool is_closing;
};

struct peer_link {
    const struct endpoint_settings *settings;
    char *address;
    nng_socket socket;
    nng_dialer dialer;
    atomic_bool has_connected, is_broken;
    GAsyncQueue *posted; /* The messages that it has had no room for. */
};

static char *url_of(const struct endpoint *endpoint, const char *address) {
    return g_strconcat(endpoint->credentials ? "tls+tcp://" : "tcp://", address, NULL);
}

static uint64_t statistic(nng_stat *scope, const char *name) {
    nng_stat *found = nng_stat_find(scope, name);
    return found ? nng_stat_value(found) : 0;
}

/* Dialers and listeners tell of failed handshakes only in nng's statistics. In nng 1.5,
 * nng_stat_find_dialer() gives the first dialer, whichever is asked for. */
static bool has_counted(const char *kind, int id, const char *counter) {
    nng_stat *all = NULL;
    if (nng_stats_get(&all)) return false;
    bool has_any = false;
    for (nng_stat *scope = nng_stat_child(all); scope; scope = nng_stat_next(scope)) {
        if (strcmp(nng_stat_name(scope), kind) == 0 && statistic(scope, "id") == (uint64_t)id)
            has_any = statistic(scope, counter) > 0;
    }
    nng_stats_free(all);
    return has_any;
}

static bool start_listener(struct endpoint *endpoint, struct error *err) {
    char *url = url_of(endpoint, endpoint->settings->listen);
    int failure = nng_listener_create(&endpoint->listener, endpoint->socket, url);
    if (!failure) failure = nng_listener_set_bool(endpoint->listener, NNG_OPT_TCP_KEEPALIVE, true);
    g_free(url);
    if (!failure && endpoint->credentials &&
        !credentials_give_listener(endpoint->credentials, endpoint->listener, err))
        return false;
    if (!failure) failure = nng_listener_start(endpoint->listener, 0);
    return !failure || error_set(err, "listening for other nodes on %s: %s", endpoint->settings->listen,
                                 nng_strerror(failure));
}

/* In nng 1.5, a caller that leaves during the handshake can stop a listener from ever accepting again. It
 * counts that among its other errors. Closing it breaks its links, so this is for when they have all been
 * silent. */
static void check_listener(struct endpoint *endpoint) {
    if (endpoint->is_listening && !has_counted("listener", nng_listener_id(endpoint->listener), "other"))
        return;
    nng_listener_close(endpoint->listener);
    endpoint->is_listening = start_listener(endpoint, &(struct error){""});
}

static void hand_over(const struct endpoint *endpoint, nng_msg *message) {
    struct envelope envelope;
    struct text text = message_text(message);
    if (text.size < sizeof envelope) {
        nng_msg_free(message);
        return;
    }
    memcpy(&envelope, text.data + text.size - sizeof envelope, sizeof envelope);
    nng_msg_chop(message, sizeof envelope);
    endpoint->handler.receive(endpoint->handler.context, &envelope, message);
}

static void *receive(void *argument) {
    struct endpoint *endpoint = argument;
    nng_msg *message = NULL;
    event_time tick_at = 0, silence = 0;
    while (!endpoint->is_closing) {
        /* Not nng's own timeout, which spins through its last millisecond. */
        if (nng_recvmsg(endpoint->socket, &message, NNG_FLAG_NONBLOCK)) {
            poll(&(struct pollfd){endpoint->readable_fd, POLLIN, 0}, 1, TICK_MS);
        } else {
            hand_over(endpoint, message);
            silence = 0;
        }
        event_time now = clock_steady(clock_system());
        if (now < tick_at) continue;
        tick_at = now + TICK_MS * MILLISECOND / 2;
        endpoint->handler.tick(endpoint->handler.context);
        /* Ticks are counted, since time for which this process stood still is not silence. */
        if ((silence += TICK_MS * MILLISECOND) <= endpoint->settings->timeout) continue;
        check_listener(endpoint);
        silence = 0;
    }
    return NULL;
}

static bool listen_on(struct endpoint *endpoint, struct error *err) {
    int failure = nng_pull0_open(&endpoint->socket);
    if (!failure) failure = nng_socket_set_size(endpoint->socket, NNG_OPT_RECVMAXSZ, MESSAGE_BYTES_MAX);
    if (!failure) failure = nng_socket_get_int(endpoint->socket, NNG_OPT_RECVFD, &endpoint->readable_fd);
    if (failure) return error_set(err, "listening for other nodes: %s", nng_strerror(failure));
    return endpoint->is_listening = start_listener(endpoint, err);
}

struct endpoint *endpoint_open(const struct endpoint_settings *settings, struct endpoint_handler handler,
                               struct error *err) {
    struct endpoint *endpoint = alloc_bytes(sizeof *endpoint);
    *endpoint = (struct endpoint){.settings = settings, .handler = handler};
    channels_prepare();
    bool ok = !settings->tls.authority ||
              ((endpoint->credentials = credentials_read(settings->tls, err)) &&
               credentials_check_name(settings->tls.certificate, settings->advertised, err));
    ok = ok && listen_on(endpoint, err) &&
         ((endpoint->thread = g_thread_try_new("endpoint", receive, endpoint, NULL)) ||
          error_set(err, "no thread can be started"));
    if (!ok) endpoint_close(g_steal_pointer(&endpoint));
    return endpoint;
}

void endpoint_close(struct endpoint *endpoint) {
    if (!endpoint) return;
    endpoint->is_closing = true;
    if (endpoint->thread) g_thread_join(endpoint->thread);
    if (nng_socket_id(endpoint->socket) > 0) nng_close(endpoint->socket);
    credentials_free(endpoint->credentials);
    free(endpoint);
}

event_time endpoint_timeout(const struct endpoint *endpoint) {
    return endpoint->settings->timeout;
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev event, void *context) {
    struct peer_link *link = context;
    link->has_connected = true;
    if (event == NNG_PIPE_EV_REM_POST) link->is_broken = true;
    if (event == NNG_PIPE_EV_ADD_PRE && link->is_broken) nng_pipe_close(pipe);
}

struct peer_link *link_open(const struct endpoint *endpoint, const char *address) {
    struct peer_link *link = alloc_zeroed(1, sizeof *link);
    struct error err;
    char *url = url_of(endpoint, address);
    link->posted = g_async_queue_new_full((GDestroyNotify)nng_msg_free);
    link->settings = endpoint->settings;
    link->address = g_strdup(address);
    link->is_broken = nng_push0_open(&link->socket) ||
                      nng_socket_set_int(link->socket, NNG_OPT_SENDBUF, MESSAGES_BUFFERED) ||
                      nng_socket_set_ms(link->socket, NNG_OPT_SENDTIMEO, TICK_MS) ||
                      nng_socket_set_ms(link->socket, NNG_OPT_RECONNMINT, 200) ||
                      nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_PRE, on_pipe, link) ||
                      nng_pipe_notify(link->socket, NNG_PIPE_EV_REM_POST, on_pipe, link) ||
                      nng_dialer_create(&link->dialer, link->socket, url) ||
                      (endpoint->credentials &&
                       !credentials_give_dialer(endpoint->credentials, link->dialer, address, &err)) ||
                      nng_dialer_start(link->dialer, NNG_FLAG_NONBLOCK);
    g_free(url);
    return link;
}

void link_break(struct peer_link *link) {
    link->is_broken = true;
}

void link_free(struct peer_link *link) {
    if (!link) return;
    const struct endpoint_settings *settings = link->settings;
    if (settings->tls.authority && !link->has_connected &&
        has_counted("dialer", nng_dialer_id(link->dialer), "auth"))
        log_write(
            settings->log, LOG_WARNING,
            "the TLS handshake with %s fails; that node's certificate must have that host as a DNS entry of "
            "its subjectAltName, and both nodes' certificates must be in date and signed by the other's `ca`",
            link->address);
    link->is_broken = true;
    nng_close(link->socket);
    g_free(link->address);
    g_async_queue_unref(link->posted);
    free(link);
}

static nng_msg *message_of(struct envelope envelope, struct text payload) {
    nng_msg *message = NULL;
    if (nng_msg_alloc(&message, payload.size + sizeof envelope)) alloc_exhausted(payload.size);
    if (payload.size) memcpy(nng_msg_body(message), payload.data, payload.size);
    memcpy((char *)nng_msg_body(message) + payload.size, &envelope, sizeof envelope);
    return message;
}

void link_flush(struct peer_link *link) {
    g_async_queue_lock(link->posted);
    for (nng_msg *message; (message = g_async_queue_try_pop_unlocked(link->posted));) {
        int failure = nng_sendmsg(link->socket, message, NNG_FLAG_NONBLOCK);
        if (!failure) continue;
        g_async_queue_push_front_unlocked(link->posted, message);
        if (failure != NNG_EAGAIN) link->is_broken = true;
        break;
    }
    g_async_queue_unlock(link->posted);
}

void link_post(struct peer_link *link, struct envelope envelope, struct text payload) {
    if (link->is_broken) return;
    g_async_queue_push(link->posted, message_of(envelope, payload));
    link_flush(link);
}

bool link_send(struct peer_link *link, struct envelope envelope, struct text payload) {
    if (link->is_broken) return false;
    nng_msg *message = message_of(envelope, payload);
    int failure = NNG_ETIMEDOUT;
    for (event_time left = link->settings->timeout; failure == NNG_ETIMEDOUT && left > 0 && !link->is_broken;
         left -= TICK_MS * MILLISECOND)
        failure = nng_sendmsg(link->socket, message, 0);
    if (!failure) return true;
    nng_msg_free(message);
    link->is_broken = true;
    return false;
}

bool link_is_broken(const struct peer_link *link) {
    return link->is_broken;
}
