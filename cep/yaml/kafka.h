/* Reads Kafka properties and topics, wherever the config has them. */
#ifndef WEIR_CEP_YAML_KAFKA_H
#define WEIR_CEP_YAML_KAFKA_H

#include "cep/yaml/yaml.h"
#include "connectors/kafka/properties.h"

/* They come after the inherited ones, and so override them. */
struct properties read_properties(struct setting kafka, struct properties inherited);
/* `properties` must name the topic's brokers. */
const char *read_topic(struct setting topic, const struct properties *properties);
/* Reports the setting if they name none. */
void require_brokers(struct setting topic, const struct properties *properties);

#endif
