/* Keeps one Alertmanager server up to date, a request at a time. The servers of a cluster share no alerts, so
 * each is sent all of them, at its own pace.
 *
 * A request has two shares, so that neither starves the other. One is for alerts that are new to this server:
 * those that another took first, and then those in the outbox. The other is for the round, which repeats what
 * is firing and then what has ended. In the other order, a server that has restarted would report a group as
 * resolved, and then notify of it again. */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_SERVER_H
#define WEIR_CEP_SINKS_ALERTMANAGER_SERVER_H

#include "cep/sinks/alertmanager/firing.h"
#include "connectors/http/post.h"

struct server;

/* Borrows its arguments. `position` counts from 1, and is 0 for a sink's only server. */
struct server *server_new(const struct post_settings *post, size_t position,
                          struct delivery_context *delivery, struct firing *firing);
void server_free(struct server *server);

/* The next round starts when the present one is over. A whole one also has alerts that ended long ago. */
void server_renew(struct server *server, bool is_whole);

/* Starts a request if there is anything to send. Undelivered alerts are written as of `written_at`. */
void server_start(struct server *server, event_time written_at);
/* Looks at the request under way, and tells `firing` of what was taken. */
struct post_outcome server_advance(struct server *server);

struct server_status {
    bool is_busy;
    bool is_down;                 /* Its last request failed. */
    event_time wait;              /* Until it may start a request: 0 if it may now, or has one under way. */
    event_time oldest_written_at; /* Of the oldest undelivered alert in its request under way, or TIME_MIN. */
    const char *refusal;          /* Why it has refused the oldest undelivered alert, or NULL. */
};

struct server_status server_status(const struct server *server);
/* Whether it has yet to take alerts that another has taken. */
bool server_is_behind(const struct server *server);

#endif
