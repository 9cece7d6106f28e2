/* The readers of the config's sections, for the files of this folder. */
#ifndef WEIR_CEP_CONFIG_SECTIONS_H
#define WEIR_CEP_CONFIG_SECTIONS_H

#include <glib.h>

#include "cep/spec/job_spec.h"
#include "cep/yaml/kafka.h"

/* config.c */
bool read_config(struct job_spec *spec, struct setting root);

/* cluster.c: after all that names a topic. */
void read_cluster(struct job_spec *spec, struct setting root);

/* sources.c */
void read_source(struct job_spec *spec, struct setting source);
/* Once the sources are read: no pattern may match a topic that weir writes. */
void check_patterns(const struct job_spec *spec, struct setting root);
/* The source's topic of that name, or else the pattern that matches it, or NULL. */
const struct input_topic *find_topic(const struct job_spec *spec, const char *name);

/* sinks.c */
void read_sink(struct job_spec *spec, struct setting setting);

/* http.c */
void read_http(struct job_spec *spec, struct setting http);

#endif
