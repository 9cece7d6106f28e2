/* What the nodes of a cluster say to each other, besides what the transport does.
 *
 *     leader   INVITE ─▶         DEPLOY ─▶         START ─▶ UPDATES, APPLIED, SAVE ─▶          INVITE ─▶
 *     worker            ◀─ OFFER          ◀─ READY                          ◀─ SAVED, REPORT
 *
 * Batches hold structs as they lie in memory, so all nodes must be of one release. */
#ifndef WEIR_CEP_PROTOCOL_MESSAGES_H
#define WEIR_CEP_PROTOCOL_MESSAGES_H

#include "cep/release/version.h"

#define PROTOCOL_RELEASE "weir " WEIR_VERSION ", protocol 4"

enum message_kind {
    /* These three may come outside a layout. In every release the first two start with the sender's
     * release, the cluster's name, the worker's id and the sender's address. */
    MESSAGE_INVITE,
    MESSAGE_OFFER,
    MESSAGE_FAILED, /* The subject is the host at fault, and the payload says what happened. */

    MESSAGE_DEPLOY,
    MESSAGE_READY,
    MESSAGE_START,
    MESSAGE_UPDATES,
    MESSAGE_APPLIED, /* The subject is the update's number. */
    MESSAGE_SAVE,    /* The subject is the checkpoint, and the payload the time that matching has reached. */
    MESSAGE_SAVED,   /* The subject is a set of share_flag. The payload is empty, or why it failed. */
    MESSAGE_REPORT,
    MESSAGE_ACTIVITY, /* From every node to every other: what it knows of the sources' deliveries. */
    MESSAGE_LEAVE,
    MESSAGE_DONE, /* From the leader: the input has ended, and with it the cluster. */

    /* Requests, which get replies. */
    MESSAGE_ROWS,
    MESSAGE_REQUEST, /* To the leader: one that a worker's API has taken. */
    MESSAGE_QUERY,   /* From the leader's API, for a worker's match tasks. */
};

enum share_flag { SHARE_IS_PROVISIONAL = 1, SHARE_LACKS_ROOM = 2 };

#endif
