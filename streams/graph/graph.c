#include "streams/graph/graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/assert/invariant.h"
#include "base/memory/alloc.h"

void graph_fini(struct graph *graph) {
    free(graph->nodes);
    free(graph->edges);
    *graph = (struct graph){0};
}

uint32_t graph_add_node(struct graph *graph, const char *name, uint32_t parallelism) {
    INVARIANT(parallelism >= 1 && parallelism <= PARALLELISM_MAX);
    graph->nodes =
        alloc_reserve(graph->nodes, &graph->node_capacity, graph->node_count + 1, sizeof *graph->nodes);
    struct node *node = &graph->nodes[graph->node_count];
    *node = (struct node){.parallelism = parallelism};
    snprintf(node->name, sizeof node->name, "%s", name);
    return (uint32_t)graph->node_count++;
}

void graph_add_edge(struct graph *graph, uint32_t from, uint32_t to, enum edge_kind kind) {
    INVARIANT(from < graph->node_count && to < graph->node_count);
    graph->edges =
        alloc_reserve(graph->edges, &graph->edge_capacity, graph->edge_count + 1, sizeof *graph->edges);
    graph->edges[graph->edge_count++] = (struct edge){from, to, kind};
}
