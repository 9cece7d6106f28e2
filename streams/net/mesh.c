/* nng 1.5 aborts if a socket is closed just as a wait on it times out. So waits are short, flags end them,
 * and a socket is closed only when no thread uses it. */
#include "streams/net/mesh.h"

#include <glib.h>
#include <nng/protocol/pipeline0/pull.h>
#include <nng/protocol/pipeline0/push.h>
#include <nng/supplemental/tls/tls.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory/alloc.h"
#include "base/time/clock.h"
#include "streams/channel/channel.h"

enum { TICK_MS = 10, MESSAGES_BUFFERED = 4096, MESSAGE_BYTES_MAX = INT32_MAX };

struct mesh {
    const struct mesh_settings *settings;
    struct mesh_handler handler;
    nng_tls_config *as_server, *as_client;
    nng_socket socket;
    int readable_fd;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_closing;
};

struct mesh_link {
    nng_socket socket;
    event_time patience;
    atomic_bool is_broken;
    GAsyncQueue *posted; /* The messages that it has had no room for. */
};

static bool read_pem(const char *path, char **text, struct error *err) {
    GError *fault = NULL;
    if (g_file_get_contents(path, text, NULL, &fault)) return true;
    error_set(err, "%s", fault->message);
    g_error_free(fault);
    return false;
}

static bool configure_tls(const struct mesh_settings *settings, nng_tls_mode mode, nng_tls_config **config,
                          struct error *err) {
    char *authority = NULL, *certificate = NULL, *key = NULL;
    bool ok = read_pem(settings->authority, &authority, err) &&
              read_pem(settings->certificate, &certificate, err) && read_pem(settings->key, &key, err);
    if (ok && nng_tls_config_alloc(config, mode)) ok = error_set(err, "this build of nng has no TLS");
    if (ok) nng_tls_config_auth_mode(*config, NNG_TLS_AUTH_MODE_REQUIRED);
    if (ok && nng_tls_config_ca_chain(*config, authority, NULL))
        ok = error_set(err, "%s is not a certificate in PEM form", settings->authority);
    if (ok && nng_tls_config_own_cert(*config, certificate, key, NULL))
        ok = error_set(err, "%s and %s are not a certificate and an unencrypted key in PEM form",
                       settings->certificate, settings->key);
    g_free(authority);
    g_free(certificate);
    g_free(key);
    return ok;
}

static char *url_of(const struct mesh *mesh, const char *address) {
    return g_strconcat(mesh->as_server ? "tls+tcp://" : "tcp://", address, NULL);
}

static void hand_over(const struct mesh *mesh, nng_msg *message) {
    struct envelope envelope;
    struct text text = message_text(message);
    if (text.size < sizeof envelope) {
        nng_msg_free(message);
        return;
    }
    memcpy(&envelope, text.data + text.size - sizeof envelope, sizeof envelope);
    nng_msg_chop(message, sizeof envelope);
    mesh->handler.receive(mesh->handler.context, &envelope, message);
}

static void *receive(void *argument) {
    const struct mesh *mesh = argument;
    pthread_setname_np(pthread_self(), "mesh");
    nng_msg *message = NULL;
    event_time tick_at = 0;
    while (!mesh->is_closing) {
        /* Not nng's own timeout, which spins through its last millisecond. */
        if (nng_recvmsg(mesh->socket, &message, NNG_FLAG_NONBLOCK)) {
            poll(&(struct pollfd){mesh->readable_fd, POLLIN, 0}, 1, TICK_MS);
        } else {
            hand_over(mesh, message);
        }
        event_time now = clock_steady(clock_system());
        if (now < tick_at) continue;
        tick_at = now + TICK_MS * MILLISECOND / 2;
        mesh->handler.tick(mesh->handler.context);
    }
    return NULL;
}

static bool listen_on(struct mesh *mesh, struct error *err) {
    nng_listener listener;
    char *url = url_of(mesh, mesh->settings->listen);
    int failure = nng_pull0_open(&mesh->socket);
    if (!failure) failure = nng_socket_set_size(mesh->socket, NNG_OPT_RECVMAXSZ, MESSAGE_BYTES_MAX);
    if (!failure) failure = nng_socket_get_int(mesh->socket, NNG_OPT_RECVFD, &mesh->readable_fd);
    if (!failure) failure = nng_listener_create(&listener, mesh->socket, url);
    if (!failure) failure = nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true);
    if (!failure && mesh->as_server)
        failure = nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, mesh->as_server);
    if (!failure) failure = nng_listener_start(listener, 0);
    g_free(url);
    return !failure || error_set(err, "listening for other nodes on %s: %s", mesh->settings->listen,
                                 nng_strerror(failure));
}

struct mesh *mesh_open(const struct mesh_settings *settings, struct mesh_handler handler, struct error *err) {
    struct mesh *mesh = alloc_bytes(sizeof *mesh);
    *mesh = (struct mesh){.settings = settings, .handler = handler};
    channels_prepare();
    bool ok = !settings->authority || (configure_tls(settings, NNG_TLS_MODE_SERVER, &mesh->as_server, err) &&
                                       configure_tls(settings, NNG_TLS_MODE_CLIENT, &mesh->as_client, err));
    if (ok && listen_on(mesh, err)) {
        mesh->has_thread = !pthread_create(&mesh->thread, NULL, receive, mesh);
        if (mesh->has_thread) return mesh;
        error_set(err, "no thread can be started");
    }
    mesh_close(mesh);
    return NULL;
}

void mesh_close(struct mesh *mesh) {
    if (!mesh) return;
    mesh->is_closing = true;
    if (mesh->has_thread) pthread_join(mesh->thread, NULL);
    if (nng_socket_id(mesh->socket) > 0) nng_close(mesh->socket);
    if (mesh->as_server) nng_tls_config_free(mesh->as_server);
    if (mesh->as_client) nng_tls_config_free(mesh->as_client);
    free(mesh);
}

event_time mesh_patience(const struct mesh *mesh) {
    return mesh->settings->patience;
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev event, void *context) {
    struct mesh_link *link = context;
    if (event == NNG_PIPE_EV_REM_POST) link->is_broken = true;
    if (event == NNG_PIPE_EV_ADD_PRE && link->is_broken) nng_pipe_close(pipe);
}

struct mesh_link *link_open(const struct mesh *mesh, const char *address) {
    struct mesh_link *link = alloc_zeroed(1, sizeof *link);
    nng_dialer dialer;
    char *url = url_of(mesh, address);
    link->posted = g_async_queue_new_full((GDestroyNotify)nng_msg_free);
    link->patience = mesh_patience(mesh);
    link->is_broken = nng_push0_open(&link->socket) ||
                      nng_socket_set_int(link->socket, NNG_OPT_SENDBUF, MESSAGES_BUFFERED) ||
                      nng_socket_set_ms(link->socket, NNG_OPT_SENDTIMEO, TICK_MS) ||
                      nng_socket_set_ms(link->socket, NNG_OPT_RECONNMINT, 200) ||
                      nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_PRE, on_pipe, link) ||
                      nng_pipe_notify(link->socket, NNG_PIPE_EV_REM_POST, on_pipe, link) ||
                      nng_dialer_create(&dialer, link->socket, url) ||
                      (mesh->as_client && nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, mesh->as_client)) ||
                      nng_dialer_start(dialer, NNG_FLAG_NONBLOCK);
    g_free(url);
    return link;
}

void link_cut(struct mesh_link *link) {
    link->is_broken = true;
}

void link_free(struct mesh_link *link) {
    if (!link) return;
    link_cut(link);
    nng_close(link->socket);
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

void link_flush(struct mesh_link *link) {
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

void link_post(struct mesh_link *link, struct envelope envelope, struct text payload) {
    if (link->is_broken) return;
    g_async_queue_push(link->posted, message_of(envelope, payload));
    link_flush(link);
}

bool link_send(struct mesh_link *link, struct envelope envelope, struct text payload) {
    if (link->is_broken) return false;
    nng_msg *message = message_of(envelope, payload);
    int failure = NNG_ETIMEDOUT;
    for (event_time left = link->patience; failure == NNG_ETIMEDOUT && left > 0 && !link->is_broken;
         left -= TICK_MS * MILLISECOND)
        failure = nng_sendmsg(link->socket, message, 0);
    if (!failure) return true;
    nng_msg_free(message);
    link->is_broken = true;
    return false;
}

bool link_is_broken(const struct mesh_link *link) {
    return link->is_broken;
}
