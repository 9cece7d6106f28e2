/* Membership of a consumer group on a topic with one partition. Whoever is given the partition leads. Kafka
 * decides who is alive: this only listens, on a thread of its own, so that a busy process stays a member. */
#ifndef WEIR_CONNECTORS_KAFKA_GROUP_H
#define WEIR_CONNECTORS_KAFKA_GROUP_H

#include "connectors/kafka/client.h"

struct group_settings {
    const struct properties *properties;
    const char *topic; /* The group's name too. It is made, compacted, if it is missing. */
    const char *id;    /* How this member is listed. */
    event_time timeout;
    const struct log *log;
};

struct group;

/* Borrows what the settings point to. */
struct group *group_join(struct group_settings settings, struct error *err);
/* Accepts NULL. */
void group_leave(struct group *group);
/* Zero unless it leads, and another number each time that it has been given the lead. */
uint64_t group_assignment(struct group *group);
/* For the leader: the ids of all members, to be freed with g_strfreev(). NULL until they are known. */
char **group_members(struct group *group);

#endif
