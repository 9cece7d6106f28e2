/* The names of the fields that an event has, and which of them a rule may have meant. */
#ifndef WEIR_CEP_FIELDS_NAMES_H
#define WEIR_CEP_FIELDS_NAMES_H

#include <glib.h>

#include "patterns/nfa/rule.h"

/* Adds the dotted names in an event's JSON to a set of strings that owns them, while that is small. `on_new`
 * may be NULL. It is slow, and meant for a sample of the events. */
void names_gather(GHashTable *names, struct text json, void (*on_new)(void *context, const char *name),
                  void *context);
/* Whether `name` is likely what was meant by `field`, and more so than `best`, which may be NULL. */
bool name_is_nearer(const char *field, const char *name, const char *best);
/* False for a field that has a value in the rule although events lack it, as the name of a key's part has. */
bool rule_needs_field(const struct rule *rule, const struct field *field);

#endif
