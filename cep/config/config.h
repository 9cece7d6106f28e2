/* Reads weir.yaml. */
#ifndef WEIR_CEP_CONFIG_CONFIG_H
#define WEIR_CEP_CONFIG_CONFIG_H

#include "cep/job/setup.h"

/* Reports every mistake that it finds. Contacts nothing. */
bool config_load(struct setup *setup, const char *path, struct diagnostics *diagnostics);

#endif
