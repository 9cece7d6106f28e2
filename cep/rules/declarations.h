/* The life of params and tables: what an update declares, and what it may remove or give another type.
 *
 * A name that gets another kind, type or key is a new variable, and the old one is removed. A removed one
 * keeps its contents for as long as some old version of a rule that names it is finishing. */
#ifndef WEIR_CEP_RULES_DECLARATIONS_H
#define WEIR_CEP_RULES_DECLARATIONS_H

#include "cep/rules/registry.h"

/* Maps each param and table that the rule names to the rule. */
void rule_add_named(const struct rule *rule, GHashTable *named);
/* Such a map for all the rules that would start matches after the changes. */
GHashTable *named_after(const struct rule_registry *registry, const struct rule_changes *changes);
/* Whether the spec gives that name a file or a topic. */
bool has_table_source(const struct rule_registry *registry, const char *name);

/* Reports each variable that the changes would remove, and that must stay. */
void declarations_check(const struct rule_registry *registry, const struct rule_changes *changes,
                        struct diagnostics *diagnostics);
/* For an update that has its new list of active rules, and is about to be committed. */
void declarations_apply(struct rule_registry *registry, struct update *update,
                        const struct rule_changes *changes);

#endif
