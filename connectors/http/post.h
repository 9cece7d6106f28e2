/* Posts JSON to one URL, a request at a time, without waiting for the answer. The URL and the headers may be
 * secrets, and an answer may repeat them, so none of these is ever in a message. */
#ifndef WEIR_CONNECTORS_HTTP_POST_H
#define WEIR_CONNECTORS_HTTP_POST_H

#include "base/memory/arena.h"
#include "base/report/error.h"
#include "base/time/clock.h"

enum { HTTP_TOO_LARGE = 413 };

struct post_header {
    const char *name, *value;
};

struct post_settings {
    const char *url;
    struct post_header *headers;
    size_t header_count;
    const char *authorities; /* NULL, or a PEM file to trust in place of the system's. */
    event_time timeout;
    bool refusals[100]; /* The statuses from 400 up that blame the body. Any other is a failure. */
};

enum post_state { POST_UNDER_WAY, POST_TAKEN, POST_REFUSED, POST_FAILED };

struct post_outcome {
    enum post_state state;
    long status;     /* Zero with no answer. */
    event_time wait; /* Until the next look at a request under way, or what a failure's Retry-After asks. */
    char why[128];
};

struct post_client;

/* The URL with `ending` on its path unless that is there already, or NULL if it is not an HTTP URL. */
const char *post_url(struct arena *arena, const char *url, const char *ending);

/* Borrows the settings. NULL on failure. */
struct post_client *post_client_new(const struct post_settings *settings, const struct clock *clock,
                                    struct error *err);
/* Abandons a request that is under way. */
void post_client_free(struct post_client *client);
bool post_client_is_busy(const struct post_client *client);
/* Borrows the body until the outcome is known. `idempotency_key` may be NULL. */
void post_client_start(struct post_client *client, struct text body, const char *idempotency_key);
struct post_outcome post_client_advance(struct post_client *client);

#endif
