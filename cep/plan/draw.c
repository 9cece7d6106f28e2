#include "cep/plan/draw.h"

/* Empty if it is null. */
static const char *string_at(const json_t *object, const char *name) {
    const char *string = json_string_value(json_object_get(object, name));
    return string ? string : "";
}

static int number_at(const json_t *object, const char *name) {
    return (int)json_integer_value(json_object_get(object, name));
}

static bool flag_at(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

/* Visits the items of an object's array. */
#define EACH_AT(item, object, name)                                                                          \
    for (size_t item##_index = 0; ((item) = json_array_get(json_object_get(object, name), item##_index));    \
         item##_index++)

static const json_t *node_of(const json_t *plan, json_int_t id) {
    return json_array_get(json_object_get(json_object_get(plan, "stream_graph"), "nodes"), (size_t)id);
}

/* ---- Text */

/* On one line, and with nothing that a terminal would obey. */
static void add_words(struct buffer *out, const char *words) {
    for (const char *at = words; *at; at++) {
        bool is_blank = (unsigned char)*at <= ' ' || *at == 0x7f;
        if (!is_blank) buffer_add_char(out, *at);
        if (is_blank && out->data[out->size - 1] != ' ') buffer_add_char(out, ' ');
    }
}

static void add_edges(struct buffer *out, const json_t *graph, int from) {
    const json_t *edge = NULL;
    EACH_AT (edge, graph, "edges") {
        if (number_at(edge, "from") == from)
            buffer_printf(out, "       -> %d, %s%s\n", number_at(edge, "to"), string_at(edge, "kind"),
                          flag_at(edge, "feedback") ? ", feedback" : "");
    }
}

static void add_stream_graph(struct buffer *out, const json_t *graph) {
    const json_t *node = NULL, *attribute = NULL;
    buffer_add_string(out, "stream graph\n");
    EACH_AT (node, graph, "nodes") {
        buffer_printf(out, "%4d ", number_at(node, "id"));
        add_words(out, string_at(node, "name"));
        buffer_printf(out, " x%d", number_at(node, "parallelism"));
        EACH_AT (attribute, node, "attributes") buffer_printf(out, " [%s]", json_string_value(attribute));
        buffer_add_char(out, '\n');
        add_edges(out, graph, number_at(node, "id"));
    }
}

static void add_job_graph(struct buffer *out, const json_t *plan) {
    const json_t *graph = json_object_get(plan, "job_graph"), *chain = NULL, *id = NULL;
    buffer_add_string(out, "\njob graph\n");
    EACH_AT (chain, graph, "chains") {
        buffer_printf(out, "%4d ", number_at(chain, "id"));
        EACH_AT (id, chain, "nodes") {
            if (id_index) buffer_add_string(out, " > ");
            add_words(out, string_at(node_of(plan, json_integer_value(id)), "name"));
        }
        buffer_printf(out, " x%d%s\n", number_at(chain, "parallelism"),
                      flag_at(chain, "starts_late") ? " [starts late]" : "");
        add_edges(out, graph, number_at(chain, "id"));
    }
}

static void add_step(struct buffer *out, const json_t *step) {
    buffer_add_string(out, "  ");
    add_words(out, string_at(step, "link"));
    buffer_printf(out, "%s%s", *string_at(step, "link") ? " " : "", string_at(step, "name"));
    add_words(out, string_at(step, "quantifier"));
    if (*string_at(step, "where")) buffer_add_string(out, " where ");
    add_words(out, string_at(step, "where"));
    buffer_add_char(out, '\n');
}

static void add_state(struct buffer *out, const json_t *automaton, const json_t *state) {
    const json_t *guard = NULL, *way = NULL;
    int id = number_at(state, "id");
    buffer_printf(out, "%4d %s%s%s", id, id ? "after " : "start", string_at(state, "step"),
                  flag_at(state, "completes") ? " [completes]" : "");
    EACH_AT (guard, state, "guards") buffer_printf(out, " [ended by %s]", json_string_value(guard));
    buffer_add_char(out, '\n');
    EACH_AT (way, automaton, "ways") {
        if (number_at(way, "from") != id) continue;
        buffer_add_string(out, "       -> ");
        if (json_is_null(json_object_get(way, "to"))) {
            buffer_add_string(out, "complete");
        } else {
            buffer_printf(out, "%d", number_at(way, "to"));
        }
        buffer_printf(out, ", %s %s\n", string_at(way, "kind"), string_at(way, "step"));
    }
}

static void add_rule(struct buffer *out, const json_t *rule) {
    const json_t *automaton = json_object_get(rule, "automaton"), *item = NULL;
    buffer_printf(out, "\nrule %s\n", string_at(rule, "name"));
    if (json_is_null(automaton)) buffer_add_string(out, "  a condition, with no automaton\n");
    EACH_AT (item, automaton, "steps") add_step(out, item);
    EACH_AT (item, automaton, "states") add_state(out, automaton, item);
    int hidden =
        number_at(automaton, "state_count") - (int)json_array_size(json_object_get(automaton, "states"));
    if (hidden) buffer_printf(out, "  and %d more\n", hidden);
}

void draw_text(struct buffer *out, const json_t *plan) {
    const json_t *table = NULL, *rule = NULL;
    add_stream_graph(out, json_object_get(plan, "stream_graph"));
    add_job_graph(out, plan);
    EACH_AT (table, plan, "tables") {
        buffer_printf(out, "\ntable %s: %s, as %s\n  a look-up is %s\n", string_at(table, "name"),
                      string_at(table, "placement"), string_at(table, "why"), string_at(table, "look_up"));
    }
    EACH_AT (rule, plan, "rules") add_rule(out, rule);
}

/* ---- Graphviz: the stream graph with a box round each chain, and each rule's automaton */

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
