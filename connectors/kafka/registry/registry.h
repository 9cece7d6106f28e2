/* The schemas of a Confluent Schema Registry, fetched when first needed and then kept. It never waits, and
 * belongs to one task. */
#ifndef WEIR_CONNECTORS_KAFKA_REGISTRY_REGISTRY_H
#define WEIR_CONNECTORS_KAFKA_REGISTRY_REGISTRY_H

#include "base/report/log.h"
#include "connectors/format/avro.h"
#include "connectors/http/client.h"
#include "connectors/kafka/registry/framing.h"

/* One id may mean other schemas in other topics, or in a key and a value. */
struct schema_use {
    const char *topic;
    bool is_key;
    struct schema_id id;
};

struct registered {
    const char *fault;        /* NULL, or why records with this id cannot be read. */
    struct avro_context avro; /* Its root is NULL for JSON. */
};

struct registry;

/* Borrows its arguments. `source` is a name for the log. */
struct registry *registry_new(const struct http_client_settings *settings, const char *source,
                              const struct log *log, const struct clock *clock);
/* Accepts NULL. */
void registry_free(struct registry *registry);
/* Borrowed until the next call. NULL while the registry has not answered: ask again in some milliseconds,
 * which also moves the request along. Each result is to serve one record. */
const struct registered *registry_find(struct registry *registry, const struct schema_use *use);

#endif
