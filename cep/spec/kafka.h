/* Reads Kafka properties and topics, wherever the config has them. */
#ifndef WEIR_CEP_SPEC_KAFKA_H
#define WEIR_CEP_SPEC_KAFKA_H

#include "cep/spec/setup.h"
#include "cep/spec/yaml.h"

void read_properties(struct setup *setup, struct setting kafka, struct properties *properties);
/* `properties` must name the topic's brokers. */
const char *read_topic(struct setting topic, const struct properties *properties);
/* Reports the setting if they name none. */
void require_brokers(struct setting topic, const struct properties *properties);

#endif
