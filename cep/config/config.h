/* Reads weir.yaml. */
#ifndef WEIR_CEP_CONFIG_CONFIG_H
#define WEIR_CEP_CONFIG_CONFIG_H

#include "cep/spec/job_spec.h"

/* Reports every mistake that it finds. Contacts nothing. */
bool config_load(struct job_spec *spec, const char *path, struct diagnostics *diagnostics);
/* Reads only what a client needs of `http`, so the environment need not have the config's other secrets. A
 * token that `http` has already is kept. */
bool config_load_http(struct http_settings *http, struct arena *arena, const char *path,
                      struct diagnostics *diagnostics);

#endif
