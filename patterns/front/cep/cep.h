/* The front end of .cep files. The two functions are those of a `struct front_end`. */
#ifndef WEIR_PATTERNS_FRONT_CEP_CEP_H
#define WEIR_PATTERNS_FRONT_CEP_CEP_H

#include "patterns/ir/front_end.h"

void cep_parse(const struct unit *unit);
void cep_lower(struct rule_ir *rule, struct diagnostics *diagnostics);

#endif
