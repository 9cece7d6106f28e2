/* Checks that the streams which rules read exist. */
#ifndef WEIR_CEP_RULES_STREAMS_H
#define WEIR_CEP_RULES_STREAMS_H

#include "cep/spec/job_spec.h"
#include "patterns/compile/ruleset.h"

/* Reports each `from` that names no stream of the spec. In the service that is an error. A replay often has
 * only some of the streams, so there it is one only if no rule has anything to read. */
void rules_check_streams(const struct job_spec *spec, const struct ruleset *rules,
                         struct diagnostics *diagnostics);

#endif
