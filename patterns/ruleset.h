/* The rules of a job, compiled from the texts of pattern files. */
#ifndef WEIR_PATTERNS_RULESET_H
#define WEIR_PATTERNS_RULESET_H

#include "patterns/rule.h"

enum { RULE_FILE_BYTES_MAX = 16 * 1024 * 1024 };

struct ruleset {
    struct schema *schema; /* The fields that the rules name. */
    const struct rule **rules;
    size_t count;

    struct arena *arena;
    void *by_name;
};

struct ruleset *ruleset_new(void);
/* Accepts NULL. */
void ruleset_free(struct ruleset *ruleset);
/* Adds a file's rules, copying what it keeps. Reports every rule's mistakes and warnings; false after a
 * mistake. */
bool ruleset_add(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics);

#endif
