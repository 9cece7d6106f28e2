/* The readers of the config's sections, for the files of this folder. */
#ifndef WEIR_CEP_CONFIG_SECTIONS_H
#define WEIR_CEP_CONFIG_SECTIONS_H

#include <glib.h>

#include "cep/spec/setup.h"
#include "cep/spec/yaml.h"

/* config.c */
bool read_config(struct setup *setup, struct setting root);

/* cluster.c: after all that names a topic. */
void read_cluster(struct setup *setup, struct setting root);

/* kafka.c */
void read_properties(struct setup *setup, struct setting kafka, struct properties *properties);
/* `properties` must name the topic's brokers. */
const char *read_topic(struct setting topic, const struct properties *properties);
/* Reports the setting if they name none. */
void require_brokers(struct setting topic, const struct properties *properties);

/* sources.c */
void read_source(struct setup *setup, struct setting source);
/* Once the sources are read: no pattern may match a topic that weir writes. */
void check_patterns(const struct setup *setup, struct setting root);
/* The source's topic of that name, or else the pattern that matches it, or NULL. */
const struct input_topic *find_topic(const struct setup *setup, const char *name);

/* sinks.c */
void read_sink(struct setup *setup, struct setting setting);

/* webhooks.c */
void read_webhook(struct setup *setup, struct setting setting, struct sink_setup *sink);
/* As setting_as_written(), but numbers, truth values and null stay what they are. */
struct json_t *body_as_written(struct setting setting);
void read_alertmanager(struct setup *setup, struct setting setting, struct sink_setup *sink);

/* http.c */
void read_http(struct setup *setup, struct setting http);

#endif
