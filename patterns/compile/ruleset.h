/* The rules and declarations of some pattern texts that are loaded together. */
#ifndef WEIR_PATTERNS_COMPILE_RULESET_H
#define WEIR_PATTERNS_COMPILE_RULESET_H

#include "patterns/nfa/rule.h"

enum {
    RULE_FILE_BYTES_MAX = 16 << 20,
    /* For the automata of a rule set. Those of old versions, and of updates that are not yet in force, count
     * only towards the second. */
    RULESET_BYTES_MAX = 256 << 20,
    HELD_BYTES_MAX = 4 * RULESET_BYTES_MAX,
};

struct ruleset {
    struct catalog *catalog;
    const struct rule **rules; /* It holds a reference to each. */
    size_t count;
    struct declaration *declarations;
    size_t declaration_count;
    bool is_unlimited;   /* Its rules were accepted earlier, so the limits above do not apply. */
    struct arena *arena; /* It is freed with the rule set. */
};

/* The catalog gains the names that the texts declare or mention. */
struct ruleset *ruleset_new(struct catalog *catalog);
/* Accepts NULL. */
void ruleset_free(struct ruleset *ruleset);
/* Reads one text in the language that its path's extension names, copying what it keeps. */
void ruleset_parse(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics);
/* Takes over a rule that is in the intermediate form already. Its source must outlive it. */
void ruleset_add(struct ruleset *ruleset, struct rule_ir *ir, struct diagnostics *diagnostics);
/* The rules that have been read, before they are compiled. NULL past the last. */
const struct rule_ir *ruleset_parsed_at(const struct ruleset *ruleset, size_t index);
/* After the last text, fills `rules`. False if the diagnostics hold an error. */
bool ruleset_compile(struct ruleset *ruleset, struct diagnostics *diagnostics);

/* Reports that with this rule, a rule set is over RULESET_BYTES_MAX. Returns false. */
bool ruleset_refuse_size(const struct rule *rule, struct diagnostics *diagnostics);

/* Tells the author what state a new version of a rule starts without. `drops` tells that the update asks for
 * the old version's state to be dropped. */
void warn_of_empty_start(struct diagnostics *diagnostics, const struct rule *old, const struct rule *new,
                         bool drops);

#endif
