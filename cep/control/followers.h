/* The workers of a layout, as the leader's coordinator deals with them. These are for its thread, and do
 * nothing with NULL, unless they say otherwise. */
#ifndef WEIR_CEP_CONTROL_FOLLOWERS_H
#define WEIR_CEP_CONTROL_FOLLOWERS_H

#include <stdatomic.h>

#include "cep/state/mirror.h"
#include "streams/checkpoint/store.h"
#include "streams/transport/transport.h"

struct followers {
    struct transport *transport;
    struct mirror mirror;
    _Atomic uint32_t shares_left;
    bool is_provisional, has_fault; /* Written only while some are left. */
    uint32_t suspect;               /* A host that could not write, though there may be room; or 0. */
    struct error fault;
};

/* For the updates that are about to be offered. */
void followers_offer(struct followers *followers, const struct rule_registry *registry);
void followers_apply(struct followers *followers, const struct update *update);

/* When the match tasks have reached the barrier: asks each worker to write its share of the checkpoint. */
void followers_save(struct followers *followers, uint64_t checkpoint, event_time done);
/* On the node's thread. */
void followers_hear_saved(struct followers *followers, const struct envelope *envelope, struct text payload);
bool followers_have_saved(const struct followers *followers);
/* Adds their shares. If one could not write its share where the leader can, the transport fails, and blames
 * it.
 */
bool followers_merge(struct followers *followers, const struct store *store, struct checkpoint *checkpoint,
                     struct error *err);

#endif
