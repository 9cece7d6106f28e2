/* A destination that tells Prometheus's Alertmanager, or each member of a cluster, what is firing. A letter
 * is delivered when any member has taken it. Its alert is then repeated to all until after its end. */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_ALERTMANAGER_H
#define WEIR_CEP_SINKS_ALERTMANAGER_ALERTMANAGER_H

#include "cep/sinks/alertmanager/labels.h"
#include "connectors/http/post.h"
#include "connectors/sink/courier.h"

struct alertmanager_settings {
    struct post_settings *members;
    size_t member_count;
    struct labels labels;
    /* How long an open incident fires after it was last sent, and any other alert after its first delivery.
     */
    event_time expiry;
    const char *state; /* The state folder, or NULL. */
};

extern const struct destination_type alertmanager_destination;

#endif
