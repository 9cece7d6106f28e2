#include "cep/plan/describe.h"

#include "cep/rules/json.h"
#include "cep/tables/shards.h"
#include "streams/graph/plan.h"

enum { STATES_SHOWN_MAX = 200 };

static json_t *describe_edges(const struct edge *edges, size_t count) {
    static const char *const kinds[] = {
        [EDGE_FORWARD] = "forward", [EDGE_KEYED] = "keyed", [EDGE_CONTROL] = "control"};
    json_t *list = json_array();
    for (const struct edge *edge = edges; edge < edges + count; edge++)
        json_array_append_new(list, json_pack("{si si ss sb}", "from", edge->from, "to", edge->to, "kind",
                                              kinds[edge->kind], "feedback", edge->to <= edge->from));
    return list;
}

static json_t *describe_attributes(unsigned attributes) {
    static const char *const names[] = {"keeps no records", "only the latest for each key matters",
                                        "emits only at end of input"};
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (attributes >> i & 1) json_array_append_new(list, json_string(names[i]));
    }
    return list;
}

json_t *describe_graphs(const struct graph *graph) {
    struct arena *arena = arena_new();
    struct plan plan = plan_of(graph, arena);
    json_t *nodes = json_array(), *chains = json_array();
    for (size_t i = 0; i < graph->node_count; i++)
        json_array_append_new(nodes, json_pack("{si so si so}", "id", (int)i, "name",
                                               json_of_string(graph->nodes[i].name), "parallelism",
                                               graph->nodes[i].parallelism, "attributes",
                                               describe_attributes(graph->nodes[i].attributes)));
    for (size_t i = 0; i < plan.chain_count; i++) {
        json_t *members = json_array();
        for (size_t j = 0; j < plan.chains[i].node_count; j++)
            json_array_append_new(members, json_integer(plan.chains[i].nodes[j]));
        json_array_append_new(chains, json_pack("{si so si sb}", "id", (int)i, "nodes", members,
                                                "parallelism", plan.chains[i].parallelism, "starts_late",
                                                plan.chains[i].starts_late));
    }
    json_t *json = json_pack("{s{so so} s{so so}}", "stream_graph", "nodes", nodes, "edges",
                             describe_edges(graph->edges, graph->edge_count), "job_graph", "chains", chains,
                             "edges", describe_edges(plan.edges, plan.edge_count));
    arena_free(arena);
    return json;
}

static json_t *describe_table(const struct job_spec *spec, const struct variable *table, GHashTable *sizes) {
    void *size = NULL;
    bool is_weighed = g_hash_table_lookup_extended(sizes, table->id, NULL, &size),
         is_large = GPOINTER_TO_SIZE(size) > spec->cluster.broadcast_bytes,
         is_partitioned = spec->shards ? shards_find(spec->shards, table->id) >= 0 : is_large;
    char *bytes = g_format_size_full(GPOINTER_TO_SIZE(size), G_FORMAT_SIZE_IEC_UNITS),
         *limit = g_format_size_full(spec->cluster.broadcast_bytes, G_FORMAT_SIZE_IEC_UNITS);
    json_t *why =
        is_weighed
            ? json_sprintf("its %s are %s the broadcast limit of %s%s", bytes, is_large ? "over" : "within",
                           limit, is_large == is_partitioned ? "" : ", which the next layout will follow")
            : json_sprintf("its size is not known yet; it is partitioned once it is over %s", limit);
    g_free(bytes);
    g_free(limit);
    return json_pack("{ss so ss ss so}", "name", table->name, "bytes",
                     is_weighed ? json_integer((json_int_t)GPOINTER_TO_SIZE(size)) : json_null(), "placement",
                     is_partitioned ? "partitioned" : "broadcast", "look_up",
                     !is_partitioned     ? "in the node's own copy"
                     : table->has_ranges ? "multicast to every shard, and the narrowest range wins"
                                         : "sent to the key's shard",
                     "why", why);
}

json_t *describe_tables(const struct rule_registry *registry, GHashTable *sizes) {
    struct catalog *catalog = rule_registry_catalog(registry);
    json_t *list = json_array();
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        if (catalog_at(catalog, i)->rows && !catalog_at(catalog, i)->is_removed)
            json_array_append_new(
                list, describe_table(rule_registry_spec(registry), catalog_at(catalog, i), sizes));
    }
    return list;
}

static json_t *as_written(const struct rule *rule, struct span span) {
    return json_stringn(source_slice(rule->source, span).data, span.size);
}

static json_t *describe_steps(const struct rule *rule) {
    json_t *list = json_array();
    for (size_t i = 0; i < rule->ir->step_count; i++) {
        const struct element *step = rule->ir->steps[i];
        json_array_append_new(
            list, json_pack("{ss so sb so so}", "name", step->name, "link", as_written(rule, step->link_span),
                            "negated", element_is_negation(step), "quantifier",
                            as_written(rule, step->quantifier_span), "where",
                            as_written(rule, step->where ? step->where->span : (struct span){0})));
    }
    return list;
}

/* States are numbered as they are found, so the way into one comes before it. */
static void add_ways(const struct rule *rule, uint32_t from, const char **entered_by, json_t *ways) {
    static const char *const kinds[] = {"next", "then", "then any", "silence", "one more"};
    const struct state *state = &rule->automaton.states[from];
    for (const struct way *way = state->ways; way < state->ways + state->way_count; way++) {
        bool takes = way->kind < WAY_SILENCE;
        if (takes && way->target >= STATES_SHOWN_MAX) continue;
        if (takes) entered_by[way->target] = rule->steps[way->step].name;
        json_array_append_new(ways, json_pack("{si so ss ss}", "from", from, "to",
                                              takes ? json_integer(way->target) : json_null(), "step",
                                              rule->steps[way->step].name, "kind", kinds[way->kind]));
    }
}

json_t *describe_automaton(const struct rule *rule) {
    if (!rule->ir->pattern) return json_null();
    const char *entered_by[STATES_SHOWN_MAX] = {0};
    json_t *states = json_array(), *ways = json_array();
    for (uint32_t i = 0; i < rule->automaton.state_count && i < STATES_SHOWN_MAX; i++) {
        const struct state *state = &rule->automaton.states[i];
        json_t *guards = json_array();
        for (uint32_t j = 0; j < state->guard_count; j++)
            json_array_append_new(guards, json_string(rule->steps[state->guards[j]].name));
        json_array_append_new(states, json_pack("{si ss? sb so}", "id", i, "step", entered_by[i], "completes",
                                                state->completes, "guards", guards));
        add_ways(rule, i, entered_by, ways);
    }
    return json_pack("{so sI so so}", "steps", describe_steps(rule), "state_count",
                     (json_int_t)rule->automaton.state_count, "states", states, "ways", ways);
}

json_t *describe_rule(const struct rule *rule) {
    return json_pack("{ss so so}", "name", rule->ir->name, "version", json_of_version(rule), "automaton",
                     describe_automaton(rule));
}
