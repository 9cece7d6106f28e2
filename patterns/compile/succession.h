/* Tells an author what a new version of a rule cannot take over from the one that runs. */
#ifndef WEIR_PATTERNS_COMPILE_SUCCESSION_H
#define WEIR_PATTERNS_COMPILE_SUCCESSION_H

#include "patterns/nfa/rule.h"

/* `drops` tells that the update asks for the old version's state to be dropped. */
void warn_of_empty_start(struct diagnostics *diagnostics, const struct rule *old, const struct rule *new,
                         bool drops);

#endif
