/* Tells from the answer to a POST whether its body was taken, was refused or is to be sent again. The
 * URL and the headers may be secrets, and an answer may repeat them, so none of these is ever in a message.
 */
#ifndef WEIR_CONNECTORS_HTTP_POST_H
#define WEIR_CONNECTORS_HTTP_POST_H

#include "connectors/http/client.h"

enum { HTTP_TOO_LARGE = 413 };

struct post_settings {
    struct http_client_settings http;
    bool refusals[100]; /* The statuses from 400 up that blame the body. Any other is a failure. */
};

enum post_state { POST_UNDER_WAY, POST_TAKEN, POST_REFUSED, POST_FAILED };

struct post_outcome {
    enum post_state state;
    long status;     /* Zero with no answer. */
    event_time wait; /* Until the next look at a request under way, or what a failure's Retry-After asks. */
    char why[128];
};

/* Looks at the client's request under way. */
struct post_outcome post_advance(struct http_client *client, const struct post_settings *settings);

#endif
