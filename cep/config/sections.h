/* The readers of the config's sections, for the files of this folder. */
#ifndef WEIR_CEP_CONFIG_SECTIONS_H
#define WEIR_CEP_CONFIG_SECTIONS_H

#include <glib.h>

#include "cep/spec/setup.h"
#include "cep/yaml/kafka.h"

/* config.c */
bool read_config(struct setup *setup, struct setting root);

/* cluster.c: after all that names a topic. */
void read_cluster(struct setup *setup, struct setting root);

/* sources.c */
void read_source(struct setup *setup, struct setting source);
/* Once the sources are read: no pattern may match a topic that weir writes. */
void check_patterns(const struct setup *setup, struct setting root);
/* The source's topic of that name, or else the pattern that matches it, or NULL. */
const struct input_topic *find_topic(const struct setup *setup, const char *name);

/* sinks.c */
void read_sink(struct setup *setup, struct setting setting);

/* http.c */
void read_http(struct setup *setup, struct setting http);

#endif
