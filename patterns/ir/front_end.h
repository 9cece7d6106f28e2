/* What the front end of a rule language gives to the compiler. compile/languages.c lists the languages. */
#ifndef WEIR_PATTERNS_IR_FRONT_END_H
#define WEIR_PATTERNS_IR_FRONT_END_H

#include "patterns/ir/rule_ir.h"

/* One source text that is being read. */
struct unit {
    const struct source *source;
    struct diagnostics *diagnostics;
    struct schema *schema;                                           /* Gains every field that is named. */
    struct arena *arena;                                             /* For declarations. */
    void *context;                                                   /* For the next two. */
    void (*add_rule)(const struct unit *unit, struct rule_ir *rule); /* Takes the rule over. */
    void (*add_declaration)(const struct unit *unit, struct declaration declaration);
};

struct front_end {
    const char *extension;
    /* Adds what it can read, and reports the rest. A rule needs only its name and its spans so far. */
    void (*parse)(const struct unit *unit);
    /* Completes a rule's form, after all texts are parsed and just before the rule is compiled. */
    void (*lower)(struct rule_ir *rule, struct diagnostics *diagnostics);
};

#endif
