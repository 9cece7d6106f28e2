/* The files of examples/rules/, which the build puts into the program. */
#ifndef WEIR_CEP_DEMO_EXAMPLES_H
#define WEIR_CEP_DEMO_EXAMPLES_H

#include "base/report/diagnostics.h"

/* Ends in one with no path. */
extern const struct source example_rules[];

#endif
