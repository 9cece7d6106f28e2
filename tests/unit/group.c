#include "connectors/kafka/group.h"

#include <glib.h>
#include <librdkafka/rdkafka_mock.h>

#include "tests/unit/support/harness.h"

enum { API_SYNC_GROUP = 14, BROKER = 1, LONG_MS = 60000 };

/* The mock broker answers a join after three seconds. */
static void a_member_may_leave_between_its_join_and_its_assignment(void **state) {
    (void)state;
    struct log log = {.file = stderr};
    struct error err;
    struct kafka_client owner;
    struct kafka_role role = {.type = RD_KAFKA_PRODUCER,
                              .defaults =
                                  (const struct property[]){{"test.mock.num.brokers", "1"}, {NULL, NULL}},
                              .chosen = &(struct properties){0}};
    assert_true(kafka_client_open(&owner, &role, &log, &err));
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(owner.handle);
    rd_kafka_mock_topic_create(cluster, "t", 1, 1);
    rd_kafka_mock_broker_push_request_error_rtts(cluster, BROKER, API_SYNC_GROUP, 1,
                                                 RD_KAFKA_RESP_ERR_NO_ERROR, LONG_MS);
    struct property servers = {"bootstrap.servers", rd_kafka_mock_cluster_bootstraps(cluster)};
    struct properties properties = {&servers, 1};
    struct group *group = group_join((struct group_settings){&properties, "t", "member", MINUTE, &log}, &err);
    INVARIANT(group);
    g_usleep(4 * G_TIME_SPAN_SECOND);
    assert_int_equal(group_assignment(group), 0);
    group_leave(group);
    kafka_client_close(&owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_member_may_leave_between_its_join_and_its_assignment)};
    return RUN_TESTS(tests);
}
