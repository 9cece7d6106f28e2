/* The connections that some clients share, and the one descriptor on which a thread can wait for them all. */
#ifndef WEIR_CONNECTORS_HTTP_POOL_H
#define WEIR_CONNECTORS_HTTP_POOL_H

#include "base/report/error.h"
#include "base/time/event_time.h"

struct http_pool;

/* It keeps that many connections open. NULL on failure. */
struct http_pool *http_pool_new(size_t connections, struct error *err);
/* After its clients. */
void http_pool_free(struct http_pool *pool);
/* Readable when http_pool_advance() has work. */
int http_pool_fd(const struct http_pool *pool);
/* Moves all requests along. */
void http_pool_advance(struct http_pool *pool);
/* How long that need not be done again, unless the descriptor becomes readable. */
event_time http_pool_idle(const struct http_pool *pool);

/* For the client: libcurl's multi handle. */
void *http_pool_handle(const struct http_pool *pool);

#endif
