/* The names that a job's rules have declared or mentioned: fields, params, tables and rules. It only grows,
 * and belongs to the thread that compiles. A variable never moves, and but for `is_removed` it never changes,
 * so any task may hold one. One that is removed gives up its name, and keeps its place. */
#ifndef WEIR_PATTERNS_DATA_CATALOG_H
#define WEIR_PATTERNS_DATA_CATALOG_H

#include "base/event/schema.h"
#include "patterns/ir/variable.h"

struct catalog;

struct catalog *catalog_new(void);
/* Accepts NULL. */
void catalog_free(struct catalog *catalog);
struct schema *catalog_schema(const struct catalog *catalog);
/* Takes one over, and returns the one that it had. */
struct schema *catalog_swap_schema(struct catalog *catalog, struct schema *schema);
/* Counts the bytes of the automata that are compiled against it and still held. It is a GLib
 * reference-counted box, since a rule may outlive the catalog. */
size_t *catalog_automaton_bytes(const struct catalog *catalog);
uint32_t catalog_size(const struct catalog *catalog);
const struct variable *catalog_at(const struct catalog *catalog, uint32_t index);
/* Rules have names apart from the rest. NULL if there is none. */
const struct variable *catalog_find(const struct catalog *catalog, const char *name, bool is_rule);
/* The same by id, which also finds those that are removed. */
const struct variable *catalog_find_id(const struct catalog *catalog, const char *id, bool is_rule);
/* Copies the name, the kind, the type, the key and whether it is removed. Unless it is, it takes the name
 * over. */
const struct variable *catalog_add(struct catalog *catalog, const struct variable *model);
/* Finds the rule's name, or adds it. */
const struct variable *catalog_rule(struct catalog *catalog, const char *name);
/* Its name goes back to the one that it replaces, unless that is removed too. */
void catalog_remove(struct catalog *catalog, const struct variable *variable);
/* Makes the name find that param or table, or with NULL none, and returns what it found before. It is for
 * reading a text as it was meant at an earlier time, so the caller puts the result back. */
const struct variable *catalog_bind(struct catalog *catalog, const char *name,
                                    const struct variable *variable);
/* Takes back what a failed update has added. */
void catalog_truncate(struct catalog *catalog, uint32_t size);
/* "param", "set", "table" or "rule". */
const char *variable_kind_name(enum variable_kind kind);

#endif
