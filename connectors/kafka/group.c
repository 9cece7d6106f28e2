#include "connectors/kafka/group.h"

#include <glib.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory/alloc.h"

enum { POLL_MS = 50, REQUEST_MS = 1000 };
static const event_time LISTING_INTERVAL = 500 * MILLISECOND, LEAVING_TIMEOUT = 2 * SECOND;

struct group {
    struct kafka_client client; /* First, since callbacks are given its address. */
    struct group_settings settings;
    rd_kafka_queue_t *results;
    pthread_t thread;
    atomic_bool is_leaving, has_asked_to_join, has_had_assignment;
    _Atomic uint64_t assignment;
    uint64_t assignment_count;
    bool has_topic;
    event_time list_at;
    struct log_limit limit;

    pthread_mutex_t lock;
    char **members;
};

static void set_members(struct group *group, char **members) {
    pthread_mutex_lock(&group->lock);
    g_strfreev(group->members);
    group->members = members;
    pthread_mutex_unlock(&group->lock);
}

static void subscribe(struct group *group) {
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, group->settings.topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_subscribe(group->client.handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    group->has_topic = true;
}

/* A new leader reads all that is not yet compacted, so segments are kept small, within the limits of
 * Confluent Cloud. Some services let no one choose them. */
static rd_kafka_resp_err_t create_topic(struct group *group, bool chooses_segments) {
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(group->settings.topic, 1, -1, NULL, 0);
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "compact");
    if (chooses_segments) {
        rd_kafka_NewTopic_set_config(topic, "segment.bytes", "52428800");
        rd_kafka_NewTopic_set_config(topic, "segment.ms", "86400000");
    }
    rd_kafka_CreateTopics(group->client.handle, &topic, 1, NULL, group->results);
    rd_kafka_NewTopic_destroy(topic);
    rd_kafka_event_t *event = NULL;
    while (!event && !group->is_leaving) event = rd_kafka_queue_poll(group->results, POLL_MS);
    if (!event) return RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_resp_err_t failure = rd_kafka_event_error(event);
    if (!failure)
        failure = rd_kafka_topic_result_error(
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &(size_t){0})[0]);
    rd_kafka_event_destroy(event);
    return failure;
}

/* Someone else may make it, and so a refusal is no reason not to try it. */
static void make_topic(struct group *group) {
    rd_kafka_resp_err_t failure = create_topic(group, true);
    if (failure == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || failure == RD_KAFKA_RESP_ERR_INVALID_CONFIG)
        failure = create_topic(group, false);
    if (failure && failure != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        log_write(group->settings.log, LOG_WARNING,
                  "topic %s could not be made: %s; make it, compacted and with one partition",
                  group->settings.topic, rd_kafka_err2str(failure));
}

static void find_topic(struct group *group) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(group->client.handle, group->settings.topic, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    if (!rd_kafka_metadata(group->client.handle, false, topic, &metadata, REQUEST_MS)) {
        if (metadata->topic_cnt && metadata->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            make_topic(group);
        rd_kafka_metadata_destroy(metadata);
        subscribe(group);
    }
    rd_kafka_topic_destroy(topic);
}

/* Not rd_kafka_DescribeConsumerGroups(), which in 2.0.2 aborts the process if it times out during an outage.
 */
static void list_members(struct group *group) {
    const struct rd_kafka_group_list *list = NULL;
    rd_kafka_resp_err_t failure =
        rd_kafka_list_groups(group->client.handle, group->settings.topic, &list, REQUEST_MS);
    if (list && list->group_cnt && !list->groups->err) {
        char **members = g_malloc0_n((size_t)list->groups->member_cnt + 1, sizeof *members);
        for (int i = 0; i < list->groups->member_cnt; i++)
            members[i] = g_strdup(list->groups->members[i].client_id);
        set_members(group, members);
    } else {
        log_limited(group->settings.log, &group->limit, "the members of the group %s cannot be listed: %s",
                    group->settings.topic,
                    failure ? rd_kafka_err2str(failure) : "it is moving, or may not be described");
    }
    if (list) rd_kafka_group_list_destroy(list);
    group->list_at = clock_steady(clock_system()) + LISTING_INTERVAL;
}

static void note_assignment(struct group *group) {
    rd_kafka_topic_partition_list_t *partitions = NULL;
    if (rd_kafka_assignment(group->client.handle, &partitions)) return;
    bool leads = rd_kafka_topic_partition_list_find(partitions, group->settings.topic, 0) != NULL;
    rd_kafka_topic_partition_list_destroy(partitions);
    if (leads == (group->assignment != 0)) return;
    set_members(group, NULL);
    group->assignment = leads ? ++group->assignment_count : 0;
}

static void listen_once(struct group *group) {
    rd_kafka_message_t *message = rd_kafka_consumer_poll(group->client.handle, POLL_MS);
    if (message && message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        log_limited(group->settings.log, &group->limit, "the group %s: %s", group->settings.topic,
                    rd_kafka_message_errstr(message));
    if (message) rd_kafka_message_destroy(message);
    note_assignment(group);
}

static void *listen_to_group(void *argument) {
    struct group *group = argument;
    pthread_setname_np(pthread_self(), "group");
    while (!group->is_leaving) {
        listen_once(group);
        if (!group->has_topic) find_topic(group);
        if (group->assignment && clock_steady(clock_system()) >= group->list_at) list_members(group);
    }
    return NULL;
}

/* No public call tells how far a join has come, but only a member with an assignment sends heartbeats. */
static void on_request(struct kafka_client *client, enum kafka_api api) {
    struct group *group = (struct group *)client;
    if (api == KAFKA_API_JOIN_GROUP) group->has_asked_to_join = true;
    if (api == KAFKA_API_HEARTBEAT) group->has_had_assignment = true;
}

/* Before 2.3, destroying a sticky member that awaits its first assignment aborts the process. One that has
 * never led leaves only as the process ends, so it is silenced and left to that. */
static void free_group(struct group *group) {
    if (group->has_asked_to_join && !group->has_had_assignment && !group->assignment_count) {
        rd_kafka_set_log_level(group->client.handle, 0);
        return;
    }
    if (group->results) rd_kafka_queue_destroy(group->results);
    kafka_client_close(&group->client);
    g_strfreev(group->members);
    free(group);
}

/* With the sticky assignor, a member that joins does not take the lead away. */
struct group *group_join(struct group_settings settings, struct error *err) {
    char timeout[24], heartbeat[24];
    snprintf(timeout, sizeof timeout, "%" PRId64, settings.timeout / MILLISECOND);
    snprintf(heartbeat, sizeof heartbeat, "%" PRId64, settings.timeout / MILLISECOND / 12);
    const struct property required[] = {{"group.id", settings.topic},
                                        {"client.id", settings.id},
                                        {"session.timeout.ms", timeout},
                                        {"heartbeat.interval.ms", heartbeat},
                                        {"partition.assignment.strategy", "cooperative-sticky"},
                                        {"group.instance.id", NULL},
                                        /* Other requests to that broker wait behind a fetch. */
                                        {"fetch.wait.max.ms", "50"},
                                        {"allow.auto.create.topics", "false"},
                                        {"topic.metadata.refresh.interval.ms", "2000"},
                                        {NULL, NULL}};
    struct group *group = alloc_bytes(sizeof *group);
    *group = (struct group){.settings = settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct kafka_role role = {.type = RD_KAFKA_CONSUMER,
                              .chosen = settings.properties,
                              .required = required,
                              .requested = on_request};
    if (kafka_client_open(&group->client, &role, settings.log, err)) {
        rd_kafka_poll_set_consumer(group->client.handle);
        group->results = rd_kafka_queue_new(group->client.handle);
        if (!pthread_create(&group->thread, NULL, listen_to_group, group)) return group;
        error_set(err, "no thread can be started");
    }
    free_group(group);
    return NULL;
}

/* Saying so spares the others the timeout, but is not worth a long wait. */
void group_leave(struct group *group) {
    if (!group) return;
    group->is_leaving = true;
    pthread_join(group->thread, NULL);
    event_time limit = clock_steady(clock_system()) + LEAVING_TIMEOUT;
    /* In 2.0.2, a member that closes while it holds a partition does not say so. */
    rd_kafka_unsubscribe(group->client.handle);
    while (group->assignment && clock_steady(clock_system()) < limit) listen_once(group);
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(group->client.handle, group->results));
    while (!rd_kafka_consumer_closed(group->client.handle) && clock_steady(clock_system()) < limit)
        rd_kafka_event_destroy(rd_kafka_queue_poll(group->results, POLL_MS));
    free_group(group);
}

uint64_t group_assignment(struct group *group) {
    return group->assignment;
}

char **group_members(struct group *group) {
    pthread_mutex_lock(&group->lock);
    char **members = g_strdupv(group->members);
    pthread_mutex_unlock(&group->lock);
    return members;
}
