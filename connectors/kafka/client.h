/* A librdkafka handle with our defaults, the user's properties, and its messages in our log. */
#ifndef WEIR_CONNECTORS_KAFKA_CLIENT_H
#define WEIR_CONNECTORS_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <pthread.h>

#include "base/report/error.h"
#include "base/report/log.h"
#include "connectors/kafka/properties.h"

/* Keys of requests in Kafka's protocol. */
enum kafka_api {
    KAFKA_API_FETCH = 1,
    KAFKA_API_METADATA = 3,
    KAFKA_API_JOIN_GROUP = 11,
    KAFKA_API_HEARTBEAT = 12,
    KAFKA_API_VERSIONS = 18,
};

/* It must not move while it is open. */
struct kafka_client {
    rd_kafka_t *handle;
    const struct log *log;
    const struct properties *chosen;
    pthread_mutex_t lock; /* For `limit`, since librdkafka logs from threads of its own. */
    struct log_limit limit;
    void (*requested)(struct kafka_client *client, enum kafka_api api);
};

/* Properties apply in this order. Both of our lists end in a NULL name. */
struct kafka_role {
    rd_kafka_type_t type;
    const struct property *defaults;
    const struct properties *chosen;
    const struct property *required;
    void (*delivered)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
    /* Called on librdkafka's threads, for each request that is sent. */
    void (*requested)(struct kafka_client *client, enum kafka_api api);
};

/* The user's properties must outlast the client. */
bool kafka_client_open(struct kafka_client *client, const struct kafka_role *role, const struct log *log,
                       struct error *err);
/* Accepts a zeroed client. */
void kafka_client_close(struct kafka_client *client);
/* Takes over the result of a call that may fail. */
bool kafka_succeeded(rd_kafka_error_t *error, struct error *err);
/* False if librdkafka does not know the property, or refuses its value. */
bool kafka_check_property(struct property property, struct error *err);
/* Calls `visit` with the name of every property. */
void kafka_visit_properties(void (*visit)(void *context, const char *name), void *context);

#endif
