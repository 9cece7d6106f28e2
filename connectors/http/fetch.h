/* GET requests to one server, one at a time, for a thread that must not wait. */
#ifndef WEIR_CONNECTORS_HTTP_FETCH_H
#define WEIR_CONNECTORS_HTTP_FETCH_H

#include "base/text/text.h"

struct fetch_settings {
    const char *url;                  /* It may hold a password, so it is never shown. */
    const char *user, *password, *ca; /* Each may be NULL. */
};

/* Borrowed until the next request. */
struct fetched {
    long status; /* Zero if there was no answer, and then `failure` says why. */
    const char *failure;
    struct text body;
    bool is_too_large; /* The body is over 8 MiB, and is left out. */
};

struct fetcher;

bool fetch_url_is_valid(const char *url);
struct fetcher *fetcher_new(const struct fetch_settings *settings);
/* Abandons the request in flight. Accepts NULL. */
void fetcher_free(struct fetcher *fetcher);
/* `path` starts with a slash, and follows the URL's own. */
void fetcher_start(struct fetcher *fetcher, const char *path);
/* Moves the request along, and returns at once. True when it is over. */
bool fetcher_poll(struct fetcher *fetcher, struct fetched *result);

#endif
