/* Files that the build puts into the program. Each list ends in one with no path. */
#ifndef WEIR_CEP_RELEASE_EMBEDDED_H
#define WEIR_CEP_RELEASE_EMBEDDED_H

#include "base/report/diagnostics.h"

/* Those of examples/rules/. */
extern const struct source example_rules[];
/* Those of cep/console/, and docs/openapi.yaml. */
extern const struct source served_files[];

#endif
