/* What a rule can name outside itself: a param, a set, a table or another rule. */
#ifndef WEIR_PATTERNS_IR_VARIABLE_H
#define WEIR_PATTERNS_IR_VARIABLE_H

#include "base/value/value.h"

enum variable_kind {
    VARIABLE_PARAM,
    VARIABLE_SET,
    VARIABLE_TABLE,
    VARIABLE_RULE, /* A rule's name. Its value is whether the rule is enabled. */
};

struct variable {
    const char *name;
    const char *id; /* The name, with a suffix if an earlier variable has had that. */
    enum variable_kind kind;
    uint32_t index;
    enum value_type type;  /* Of a param, as it was first declared. */
    const char *key_field; /* Of a table... */
    struct rows *rows;     /* ...and its contents, which all tasks share. */
    bool has_ranges;       /* Its keys are address ranges. */
    bool is_removed;
    const struct variable *replaces; /* The one that had the name when it was added, or NULL. */
};

#endif
