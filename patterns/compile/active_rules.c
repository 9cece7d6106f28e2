/* The graph has a node for each member, and two for each variable: its value, and a rule's alerts. So its
 * size follows that of the rules' text, and not the number of pairs of rules. */
#include "patterns/compile/active_rules.h"

struct edge {
    uint32_t node;
    event_time delay;
    bool cut;
};

struct vertex {
    struct edge *edges;
    size_t edge_count;
    uint32_t level, unvisited_inputs, mark;
    uint32_t blocker; /* A vertex before it that could not be given a level. */
};

struct dependencies {
    struct arena *arena;
    struct vertex *vertices;
    uint32_t *stack;
    uint32_t count, members, marks;
};

static uint32_t node_of(const struct dependencies *graph, const struct variable *variable, bool alerts) {
    return graph->members + 2 * variable->index + alerts;
}

static void add_edge(struct dependencies *graph, uint32_t from, uint32_t to, event_time delay) {
    struct vertex *vertex = &graph->vertices[from];
    vertex->edges = arena_extend(graph->arena, vertex->edges, vertex->edge_count, sizeof *vertex->edges);
    vertex->edges[vertex->edge_count++] = (struct edge){to, delay, false};
}

static void add_member(struct dependencies *graph, struct active_rules *active_rules, uint32_t index) {
    const struct rule *rule = active_rules->members[index].rule;
    const struct rule_ir *ir = rule->ir;
    add_edge(graph, node_of(graph, rule->variable, false), index, 0);
    add_edge(graph, index, node_of(graph, rule->variable, true), 0);
    for (size_t i = 0; i < rule->read_count; i++)
        add_edge(graph, node_of(graph, rule->reads[i], false), index, 0);
    for (size_t i = 0; i < ir->action_count; i++)
        add_edge(graph, index, node_of(graph, ir->actions[i].variable, false), ir->actions[i].after);
    for (size_t i = 0; i < ir->from_count; i++) {
        if (ir->from[i].rule) add_edge(graph, node_of(graph, ir->from[i].rule, true), index, 0);
    }
}

static bool reaches(struct dependencies *graph, uint32_t from, uint32_t to) {
    size_t depth = 0;
    graph->vertices[from].mark = ++graph->marks;
    for (graph->stack[depth++] = from; depth;) {
        const struct vertex *vertex = &graph->vertices[graph->stack[--depth]];
        for (const struct edge *edge = vertex->edges; edge < vertex->edges + vertex->edge_count; edge++) {
            if (edge->node == to) return true;
            if (graph->vertices[edge->node].mark == graph->marks) continue;
            graph->vertices[edge->node].mark = graph->marks;
            graph->stack[depth++] = edge->node;
        }
    }
    return false;
}

/* Returns the least delay of the edges that it cuts. */
static event_time cut_cycles(struct dependencies *graph) {
    event_time least = TIME_MAX;
    for (uint32_t node = 0; node < graph->count; node++) {
        const struct vertex *vertex = &graph->vertices[node];
        for (struct edge *edge = vertex->edges; edge < vertex->edges + vertex->edge_count; edge++) {
            edge->cut = edge->delay && reaches(graph, edge->node, node);
            if (edge->cut) least = time_min(least, edge->delay);
            graph->vertices[edge->node].unvisited_inputs += !edge->cut;
        }
    }
    return least;
}

/* Kahn's order. False if some vertices are left over. */
static bool assign_levels(struct dependencies *graph) {
    size_t depth = 0, visited = 0;
    for (uint32_t node = 0; node < graph->count; node++) {
        if (!graph->vertices[node].unvisited_inputs) graph->stack[depth++] = node;
    }
    for (; depth; visited++) {
        uint32_t node = graph->stack[--depth];
        const struct vertex *vertex = &graph->vertices[node];
        for (const struct edge *edge = vertex->edges; edge < vertex->edges + vertex->edge_count; edge++) {
            struct vertex *next = &graph->vertices[edge->node];
            uint32_t level = vertex->level + (node < graph->members);
            if (edge->cut) continue;
            if (next->level < level) next->level = level;
            if (!--next->unvisited_inputs) graph->stack[depth++] = edge->node;
        }
    }
    return visited == graph->count;
}

/* Every vertex that is left over has another before it, so going backwards long enough ends on a cycle. */
static void find_cycle(struct dependencies *graph, bool *on_cycle) {
    uint32_t at = 0;
    for (uint32_t node = 0; node < graph->count; node++) {
        const struct vertex *vertex = &graph->vertices[node];
        for (size_t i = 0; i < vertex->edge_count && vertex->unvisited_inputs; i++) {
            if (!vertex->edges[i].cut) graph->vertices[at = vertex->edges[i].node].blocker = node;
        }
    }
    for (uint32_t i = 0; i < 2 * graph->count; i++) {
        at = graph->vertices[at].blocker;
        if (i >= graph->count && at < graph->members) on_cycle[at] = true;
    }
}

/* The members after a vertex that has a member before it are those that something feeds or changes. */
static void mark_linked(const struct dependencies *graph, struct active_rules *active_rules) {
    for (uint32_t i = 0; i < graph->members; i++)
        active_rules->members[i].is_linked = active_rules->members[i].rule->ir->action_count;
    bool *is_written = arena_alloc(graph->arena, graph->count);
    for (const struct vertex *member = graph->vertices; member < graph->vertices + graph->members; member++) {
        for (size_t i = 0; i < member->edge_count; i++) is_written[member->edges[i].node] = true;
    }
    for (uint32_t node = graph->members; node < graph->count; node++) {
        for (size_t i = 0; is_written[node] && i < graph->vertices[node].edge_count; i++)
            active_rules->members[graph->vertices[node].edges[i].node].is_linked = true;
    }
}

bool active_rules_arrange(struct active_rules *active_rules, uint32_t variable_count, bool *on_cycle) {
    struct arena *arena = arena_new();
    uint32_t members = (uint32_t)active_rules->count, count = members + 2 * variable_count;
    struct dependencies graph = {arena,
                                 arena_alloc(arena, count * sizeof(struct vertex)),
                                 arena_alloc(arena, count * sizeof(uint32_t)),
                                 count,
                                 members,
                                 0};
    for (uint32_t i = 0; i < members; i++) add_member(&graph, active_rules, i);
    active_rules->least_delay = cut_cycles(&graph);
    bool ok = assign_levels(&graph);
    memset(on_cycle, 0, members * sizeof *on_cycle);
    if (!ok) find_cycle(&graph, on_cycle);
    mark_linked(&graph, active_rules);
    active_rules->level_count = 1;
    active_rules->has_rounds = false;
    for (uint32_t i = 0; i < members; i++) {
        struct member *member = &active_rules->members[i];
        member->level = graph.vertices[i].level;
        member->is_read = graph.vertices[node_of(&graph, member->rule->variable, true)].edge_count > 0;
        member->is_linked |= member->is_read;
        active_rules->has_rounds |= member->is_read || member->rule->ir->action_count;
        if (member->level >= active_rules->level_count) active_rules->level_count = member->level + 1;
    }
    arena_free(arena);
    return ok;
}

bool member_waits_for(const struct active_rules *active_rules, const struct member *member,
                      const char *stream) {
    if (!member->is_linked) return rule_reads(member->rule, stream);
    for (size_t i = 0; i < active_rules->count; i++) {
        if (active_rules->members[i].is_linked && rule_reads(active_rules->members[i].rule, stream))
            return true;
    }
    return false;
}

bool active_rules_act_on(const struct active_rules *active_rules, const struct variable *variable) {
    for (size_t i = 0; active_rules->has_rounds && i < active_rules->count; i++) {
        const struct rule_ir *ir = active_rules->members[i].rule->ir;
        for (size_t j = 0; j < ir->action_count; j++) {
            if (ir->actions[j].variable == variable) return true;
        }
    }
    return false;
}
