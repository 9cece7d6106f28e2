#include "connectors/kafka/properties.h"

#include <string.h>

static const char *usual_name(const char *name) {
    if (strcmp(name, "metadata.broker.list") == 0) return "bootstrap.servers";
    return strcmp(name, "sasl.mechanism") == 0 ? "sasl.mechanisms" : name;
}

const char *properties_find(const struct properties *properties, const char *name) {
    for (size_t i = properties->count; i-- > 0;) {
        if (strcmp(usual_name(properties->items[i].name), name) == 0) return properties->items[i].value;
    }
    return NULL;
}
