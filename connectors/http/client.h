/* Requests to one server, one at a time, for a thread that must not wait. Clients that share a pool have
 * their requests under way together. */
#ifndef WEIR_CONNECTORS_HTTP_CLIENT_H
#define WEIR_CONNECTORS_HTTP_CLIENT_H

#include "base/memory/arena.h"
#include "base/text/text.h"
#include "base/time/event_time.h"
#include "connectors/http/pool.h"

struct http_header {
    const char *name, *value; /* An empty value removes a header that libcurl would add. */
};

/* The URL and the headers may be secrets. All but the URL may be zero. */
struct http_client_settings {
    const char *url;
    struct http_header *headers;
    size_t header_count;
    const char *user, *password;
    const char *ca;                      /* A PEM file to trust in place of the system's. */
    event_time timeout, connect_timeout; /* By default a request has 10 s. */
    size_t answer_bytes_max;             /* By default 8 MiB. */
    bool ignores_proxy;
};

/* Borrowed until the next request. */
struct http_answer {
    long status; /* Zero if none came. */
    struct text body;
    event_time retry_after; /* At most an hour. */
    bool was_sent, is_too_large;
    int error;          /* libcurl's code, which is zero if the whole answer came. */
    const char *detail; /* Of the error. It may name the host. */
};

struct http_client;

/* The URL with `ending` on its path unless that is there already, or NULL if it is not an HTTP URL. */
const char *http_url_with_ending(struct arena *arena, const char *url, const char *ending);
/* Whether it is an HTTP URL that a path can be appended to. */
bool http_url_is_base(const char *url);

/* Borrows the settings. */
struct http_client *http_client_new(const struct http_client_settings *settings);
/* The same with a pool, which it borrows, and whose owner moves the requests along. */
struct http_client *http_client_new_in(struct http_pool *pool, const struct http_client_settings *settings);
/* Abandons the request under way. Accepts NULL. */
void http_client_free(struct http_client *client);
/* Starts a POST of JSON, which it borrows until the answer, or with a NULL `body.data` a GET. `path` is empty
 * or starts with a slash. `idempotency_key` may be NULL. It abandons the request under way. */
void http_client_start(struct http_client *client, const char *path, struct text body,
                       const char *idempotency_key);
void http_client_abandon(struct http_client *client);
bool http_client_is_busy(const struct http_client *client);
/* Moves the request along. Returns how long to wait until the next call, or 0 once `answer` is filled. */
event_time http_client_poll(struct http_client *client, struct http_answer *answer);

#endif
