/* A job's graphs and a rule's automaton as JSON, as docs/openapi.yaml has them. */
#ifndef WEIR_CEP_PLAN_DESCRIBE_H
#define WEIR_CEP_PLAN_DESCRIBE_H

#include <jansson.h>

#include "cep/rules/registry.h"
#include "streams/graph/graph.h"

json_t *describe_graphs(const struct graph *graph);
/* How a cluster holds each table, and why. `sizes` has the bytes of those that have been weighed. */
json_t *describe_tables(const struct rule_registry *registry, GHashTable *sizes);
/* JSON null if the rule has no pattern. */
json_t *describe_automaton(const struct rule *rule);
/* Its name, version and automaton. */
json_t *describe_rule(const struct rule *rule);

#endif
