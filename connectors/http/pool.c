#include "connectors/http/pool.h"

#include <curl/curl.h>
#include <glib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/memory/alloc.h"

enum { EVENTS_AT_ONCE = 128 };

struct http_pool {
    CURLM *multi;
    int epoll_fd;
};

/* If a socket cannot be watched, its request times out. */
static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *self, void *socket_context) {
    (void)easy, (void)socket_context;
    const struct http_pool *pool = self;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(pool->epoll_fd, EPOLL_CTL_DEL, socket, NULL);
    } else if (epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, socket, &event)) {
        epoll_ctl(pool->epoll_fd, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
}

struct http_pool *http_pool_new(size_t connections, struct error *err) {
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0) {
        error_from_errno(err, "preparing for HTTP requests");
        return NULL;
    }
    struct http_pool *pool = g_new(struct http_pool, 1);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *pool = (struct http_pool){curl_multi_init(), epoll_fd};
    if (!pool->multi) alloc_exhausted(sizeof *pool);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)connections);
    return pool;
}

void http_pool_free(struct http_pool *pool) {
    curl_multi_cleanup(pool->multi);
    curl_global_cleanup();
    close(pool->epoll_fd);
    g_free(pool);
}

int http_pool_fd(const struct http_pool *pool) {
    return pool->epoll_fd;
}

void http_pool_advance(struct http_pool *pool) {
    struct epoll_event events[EVENTS_AT_ONCE];
    int running = 0, count = epoll_wait(pool->epoll_fd, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) curl_multi_socket_action(pool->multi, events[i].data.fd, 0, &running);
    curl_multi_socket_action(pool->multi, CURL_SOCKET_TIMEOUT, 0, &running);
}

event_time http_pool_idle(const struct http_pool *pool) {
    long timeout_ms = -1;
    curl_multi_timeout(pool->multi, &timeout_ms);
    return timeout_ms < 0 ? TIME_MAX : timeout_ms * MILLISECOND;
}

void *http_pool_handle(const struct http_pool *pool) {
    return pool->multi;
}
