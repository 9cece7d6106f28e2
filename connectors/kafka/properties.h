/* Lists of librdkafka's properties, in which a later one overrides an earlier one. */
#ifndef WEIR_CONNECTORS_KAFKA_PROPERTIES_H
#define WEIR_CONNECTORS_KAFKA_PROPERTIES_H

#include <stddef.h>

struct property {
    const char *name, *value;
};

struct properties {
    struct property *items;
    size_t count;
};

/* The value that applies, or NULL. It also finds the aliases of `bootstrap.servers` and `sasl.mechanisms`. */
const char *properties_find(const struct properties *properties, const char *name);

#endif
