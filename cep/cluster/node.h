/* One process of a cluster. */
#ifndef WEIR_CEP_CLUSTER_NODE_H
#define WEIR_CEP_CLUSTER_NODE_H

#include <jansson.h>

#include "cep/spec/job_spec.h"

struct node_settings {
    const struct job_spec *spec; /* From its own config, which is at `path`. */
    const char *path;
    const json_t *config;     /* As it is written. */
    int signal_fd, reload_fd; /* For SIGINT and SIGTERM, and for SIGHUP. */
};

/* Runs until a signal, the end of the input, or a failure of this node's own. */
bool node_run(const struct node_settings *settings, struct error *err);

#endif
