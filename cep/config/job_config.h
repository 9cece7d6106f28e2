/* A job's logical graph, as the nodes of a cluster share it: the sections of a config that say what is read
 * and where alerts go, as JSON. The rest of a config is each node's own, and so are secrets: a ${NAME} stays
 * as it is written, and a secret that is spelt out is replaced by a mark, for each node to fill from its own
 * config. */
#ifndef WEIR_CEP_CONFIG_JOB_CONFIG_H
#define WEIR_CEP_CONFIG_JOB_CONFIG_H

#include <jansson.h>

#include "cep/spec/job_spec.h"

/* It rises when an earlier release would misread a job config. */
enum { JOB_CONFIG_FORMAT = 1 };

/* A whole config. NULL if it is not YAML. */
json_t *config_as_written(const char *path, struct diagnostics *diagnostics);
json_t *job_config_of(const json_t *config);
bool job_config_omits_secrets(json_t *job_config);
/* As config_load(), for a node's config with the job config's sections in the place of its own. If that lacks
 * a secret, the file is read again. */
bool job_config_load(struct job_spec *spec, const json_t *job_config, const json_t *config, const char *path,
                     struct diagnostics *diagnostics);

#endif
