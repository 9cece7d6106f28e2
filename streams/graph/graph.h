/* The stream graph: what a job does, as plain data with no code or addresses in it. */
#ifndef WEIR_STREAMS_GRAPH_GRAPH_H
#define WEIR_STREAMS_GRAPH_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PARALLELISM_MAX = 64, NODE_NAME_BYTES = 64 };

enum edge_kind {
    EDGE_FORWARD, /* Each sender has one receiver for all its records. */
    EDGE_KEYED,   /* A record goes to every receiver that owns one of its keys. */
    EDGE_CONTROL, /* It carries broadcast events, and no records or watermarks. */
};

struct node {
    char name[NODE_NAME_BYTES];
    uint32_t parallelism;
};

/* One that does not lead to a later node is a feedback edge. It carries no watermarks, and never pushes back,
 * so its operators must bound what they send on it. */
struct edge {
    uint32_t from, to;
    enum edge_kind kind;
};

/* Starts zeroed. */
struct graph {
    struct node *nodes;
    struct edge *edges;
    size_t node_count, node_capacity, edge_count, edge_capacity;
};

void graph_fini(struct graph *graph);
/* Returns the node's index. */
uint32_t graph_add_node(struct graph *graph, const char *name, uint32_t parallelism);

void graph_add_edge(struct graph *graph, uint32_t from, uint32_t to, enum edge_kind kind);

#endif
