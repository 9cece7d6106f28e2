/* The rules and declarations of some pattern texts that are loaded together. */
#ifndef WEIR_PATTERNS_RULESET_H
#define WEIR_PATTERNS_RULESET_H

#include "patterns/rule.h"

enum { RULE_FILE_BYTES_MAX = 16 * 1024 * 1024 };

struct ruleset {
    struct catalog *catalog;
    const struct rule **rules; /* It holds a reference to each. */
    size_t count;
    struct declaration *declarations;
    size_t declaration_count;

    struct arena *arena;
    struct rule **parsed;
    size_t parsed_count;
    void *by_name;
};

/* The catalog gains the names that the texts declare or mention. */
struct ruleset *ruleset_new(struct catalog *catalog);
/* Accepts NULL. */
void ruleset_free(struct ruleset *ruleset);
/* Reads one text, copying what it keeps. Reports every rule's mistakes. */
void ruleset_parse(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics);
/* After the last text, fills `rules`. False if the diagnostics hold an error. */
bool ruleset_compile(struct ruleset *ruleset, struct diagnostics *diagnostics);

#endif
