/* The nodes of the sinks. */
#include "cep/job/nodes.h"
#include "cep/sinks/kinds.h"
#include "connectors/file/print.h"
#include "streams/order/sort.h"

enum { SORTED_ALERT_BYTES = 32 << 20 };

static uint32_t add_after(struct pipeline *pipeline, uint32_t before, const char *name,
                          const struct operator_type *type, const void *settings, size_t size) {
    uint32_t node = add_node(pipeline, name, 1, type, settings, size);
    graph_add_edge(&pipeline->graph, before, node, EDGE_FORWARD);
    return node;
}

static struct sink_options options_of(struct pipeline *pipeline, const char *name) {
    const struct setup *setup = pipeline->shared.setup;
    return (struct sink_options){.name = name,
                                 .bytes_max = setup->limits.undelivered_bytes,
                                 .log = &setup->log,
                                 .restored = pipeline->shared.opening->restored,
                                 .dropped = &pipeline->totals.dropped,
                                 .job_id = pipeline->shared.opening->summary.job,
                                 .state_folder = setup->state,
                                 .leader_check = setup->mandate};
}

static uint32_t add_sink_node(struct pipeline *pipeline, struct sink_setup sink) {
    struct binding binding = sink_binding(pipeline->shared.setup, &sink, options_of(pipeline, sink.name));
    return add_node(pipeline, sink.name, 1, binding.type, binding.settings, 0);
}

void add_dead_letters(struct pipeline *pipeline, uint32_t match) {
    const struct setup *setup = pipeline->shared.setup;
    struct print_settings file = {options_of(pipeline, "(dead letters)"), pipeline->dead_letters,
                                  .may_lose = true};
    uint32_t sink =
        setup->dead_letter_file
            ? add_node(pipeline, "dead letters", 1, &print_sink, &file, sizeof file)
            : add_sink_node(pipeline, setup_topic_sink(setup, "(dead letters)", setup->dead_letter_topic));
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, sink, EDGE_FORWARD);
    }
}

void add_sinks(struct pipeline *pipeline, uint32_t alerts) {
    const struct setup *setup = pipeline->shared.setup;
    if (!setup->live && setup->sink_count) {
        struct sort_settings settings = {SORTED_ALERT_BYTES};
        alerts = add_after(pipeline, alerts, "sort",
                           setup_waits_for_all_input(setup) ? &sort_at_end_operator : &sort_operator,
                           &settings, sizeof settings);
    }
    for (size_t i = 0; i < setup->sink_count; i++) {
        const struct sink_setup *sink = &setup->sinks[i];
        uint32_t before = alerts;
        if (!filter_passes_all(&sink->filter))
            before = add_after(pipeline, alerts, arena_printf(setup->arena, "%s filter", sink->name),
                               &filter_operator, &sink->filter, 0);
        graph_add_edge(&pipeline->graph, before, add_sink_node(pipeline, *sink), EDGE_FORWARD);
    }
}

void add_replies(struct pipeline *pipeline, uint32_t coordinator) {
    const struct setup *setup = pipeline->shared.setup;
    uint32_t sink = add_sink_node(pipeline, setup_topic_sink(setup, "(replies)", setup->reply_topic));
    graph_add_edge(&pipeline->graph, coordinator, sink, EDGE_FORWARD);
}
