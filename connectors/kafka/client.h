/* A librdkafka handle with our defaults, the user's properties, and its messages in our log. */
#ifndef WEIR_CONNECTORS_KAFKA_CLIENT_H
#define WEIR_CONNECTORS_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <pthread.h>

#include "base/report/error.h"
#include "base/report/log.h"

struct property {
    const char *name, *value;
};

struct properties {
    struct property *items;
    size_t count;
};

/* It must not move while it is open. */
struct kafka_client {
    rd_kafka_t *handle;
    const struct log *log;
    pthread_mutex_t lock; /* For `limit`, since librdkafka logs from threads of its own. */
    struct log_limit limit;
};

/* Properties apply in this order. Both of our lists end in a NULL name. */
struct kafka_role {
    rd_kafka_type_t type;
    const struct property *defaults;
    const struct properties *chosen;
    const struct property *required;
    void (*delivered)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
    rd_kafka_interceptor_f_on_new_t *created; /* Gets the client as its opaque. */
};

bool kafka_client_open(struct kafka_client *client, const struct kafka_role *role, const struct log *log,
                       struct error *err);
/* Accepts a zeroed client. */
void kafka_client_close(struct kafka_client *client);
/* Takes over the result of a call that may fail. */
bool kafka_succeeded(rd_kafka_error_t *error, struct error *err);
/* False if librdkafka does not know the property, or refuses its value. */
bool kafka_check_property(struct property property, struct error *err);
/* Calls `visit` with the name of every property that librdkafka has. */
void kafka_visit_properties(void (*visit)(void *context, const char *name), void *context);

#endif
