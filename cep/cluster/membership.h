/* The other members of the group, as the leader's state machine knows them. Kafka says who they are. Each is
 * invited, and its offer of slots shows that it can be reached, is of this release, and has the same state
 * folder. Like that machine, this does no I/O. */
#ifndef WEIR_CEP_CLUSTER_MEMBERSHIP_H
#define WEIR_CEP_CLUSTER_MEMBERSHIP_H

#include "cep/cluster/leadership.h"

struct membership;

/* Borrows the settings, and gives their handler its invitations and warnings. */
struct membership *membership_new(const struct leadership_settings *settings, event_time now);
/* Accepts NULL. */
void membership_free(struct membership *membership);
/* Follows the group's `ids`, unless they are NULL, and invites those who are not hosts. Returns a host that
 * has left the group, or 0. */
uint32_t membership_update(struct membership *membership, event_time now, const char *const *ids);
void membership_on_offer(struct membership *membership, event_time now, const char *id, uint32_t slots,
                         const char *refusal);
/* Whether one who is not a host has offered slots. */
bool membership_has_newcomer(const struct membership *membership, event_time now);
/* Makes hosts of this node and of those who have offered, in room for PARALLELISM_MAX. Returns how many there
 * are, or 0 if it is better to wait. Their addresses last as long as the membership. */
uint32_t membership_choose(struct membership *membership, event_time now, struct host *hosts);
/* When a layout has ended. A host that has failed, if not 0, is left out for longer each time. */
void membership_release(struct membership *membership, event_time now, uint32_t failed_host);
void membership_clear_backoff(struct membership *membership);

#endif
