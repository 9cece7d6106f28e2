/* A plan in Graphviz's language: the stream graph with a box round each chain, and each rule's automaton. */
#include "cep/plan/draw.h"

/* For the inside of a quoted label. */
static void add_label(struct buffer *out, const char *words) {
    for (const char *at = words; *at; at++) {
        if (*at == '"' || *at == '\\') buffer_add_char(out, '\\');
        buffer_add_char(out, (unsigned char)*at < ' ' ? (char)' ' : *at);
        if (*at == '&') buffer_add_string(out, "amp;");
    }
}

static void add_chain(struct buffer *out, const json_t *plan, const json_t *chain) {
    const json_t *id = NULL, *attribute = NULL;
    int tasks = number_at(chain, "parallelism");
    buffer_printf(out, "  subgraph cluster_chain%d {\n    label=\"%d task%s%s\"\n", number_at(chain, "id"),
                  tasks, tasks == 1 ? "" : "s", flag_at(chain, "starts_late") ? ", started late" : "");
    EACH_AT (id, chain, "nodes") {
        const json_t *node = node_of(plan, json_integer_value(id));
        buffer_printf(out, "    n%d [shape=box label=\"", number_at(node, "id"));
        add_label(out, string_at(node, "name"));
        EACH_AT (attribute, node, "attributes") buffer_printf(out, "\\n(%s)", json_string_value(attribute));
        buffer_add_string(out, "\"]\n");
    }
    buffer_add_string(out, "  }\n");
}

static void add_automaton(struct buffer *out, size_t rule, const json_t *automaton) {
    const json_t *state = NULL, *guard = NULL, *way = NULL;
    EACH_AT (state, automaton, "states") {
        int id = number_at(state, "id");
        buffer_printf(out, "    r%zu_%d [peripheries=%d label=\"%s", rule, id,
                      1 + flag_at(state, "completes"), id ? string_at(state, "step") : "start");
        EACH_AT (guard, state, "guards") buffer_printf(out, "\\nended by %s", json_string_value(guard));
        buffer_add_string(out, "\"]\n");
    }
    EACH_AT (way, automaton, "ways") {
        if (json_is_null(json_object_get(way, "to"))) {
            buffer_printf(out, "    r%zu_end [peripheries=2 label=complete]\n    r%zu_%d -> r%zu_end", rule,
                          rule, number_at(way, "from"), rule);
        } else {
            buffer_printf(out, "    r%zu_%d -> r%zu_%d", rule, number_at(way, "from"), rule,
                          number_at(way, "to"));
        }
        buffer_printf(out, " [label=\"%s %s\"]\n", string_at(way, "kind"), string_at(way, "step"));
    }
}

void draw_dot(struct buffer *out, const json_t *plan) {
    const json_t *item = NULL;
    buffer_add_string(out, "digraph weir {\n  rankdir=LR\n");
    EACH_AT (item, json_object_get(plan, "job_graph"), "chains") add_chain(out, plan, item);
    EACH_AT (item, json_object_get(plan, "stream_graph"), "edges") {
        buffer_printf(out, "  n%d -> n%d [label=%s%s]\n", number_at(item, "from"), number_at(item, "to"),
                      string_at(item, "kind"),
                      flag_at(item, "feedback") ? " style=dashed constraint=false" : "");
    }
    EACH_AT (item, plan, "rules") {
        buffer_printf(out, "  subgraph cluster_rule%zu {\n    label=\"rule %s\"\n", item_index,
                      string_at(item, "name"));
        add_automaton(out, item_index, json_object_get(item, "automaton"));
        buffer_add_string(out, "  }\n");
    }
    buffer_add_string(out, "}\n");
}
