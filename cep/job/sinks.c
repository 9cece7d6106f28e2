/* The nodes of the sinks. */
#include "cep/job/nodes.h"
#include "cep/sinks/filter.h"
#include "connectors/file/print.h"
#include "connectors/kafka/sink.h"
#include "connectors/sink/courier.h"
#include "streams/order/sort.h"

enum { SORTED_ALERT_BYTES = 32 << 20 };

static uint32_t add_after(struct pipeline *pipeline, uint32_t before, const char *name,
                          const struct operator_type *type, const void *settings, size_t size) {
    uint32_t node = add_node(pipeline, name, 1, type, settings, size);
    graph_add_edge(&pipeline->graph, before, node, EDGE_FORWARD);
    return node;
}

static struct sink_terms terms_of(struct pipeline *pipeline, const char *name) {
    const struct setup *setup = pipeline->shared.setup;
    return (struct sink_terms){name, setup->limits.undelivered_bytes, &setup->log,
                               pipeline->shared.opening->restored, &pipeline->totals.dropped};
}

static const char *marker_path(const struct setup *setup, const char *identity) {
    char *name = g_uri_escape_string(identity, NULL, false);
    const char *path = arena_printf(setup->arena, "%s/delivered-%s", setup->state, name);
    g_free(name);
    return path;
}

/* The names of sinks that are not the user's are in brackets. */
static uint32_t add_topic_sink(struct pipeline *pipeline, const struct sink_setup *sink) {
    const struct setup *setup = pipeline->shared.setup;
    const char *identity =
        sink->exactly_once
            ? arena_printf(setup->arena, "weir-%s-%s", pipeline->shared.opening->summary.job, sink->name)
            : NULL;
    struct kafka_sink_settings settings = {terms_of(pipeline, sink->name),
                                           arena_copy(setup->arena, &sink->kafka, sizeof sink->kafka),
                                           sink->topic,
                                           identity,
                                           identity ? marker_path(setup, identity) : NULL,
                                           sink->tombstones,
                                           setup->mandate};
    const struct operator_type *type = sink->exactly_once   ? &kafka_transaction_sink
                                       : sink->keeps_status ? &kafka_status_sink
                                                            : &kafka_sink;
    return add_node(pipeline, sink->name, 1, type, &settings, sizeof settings);
}

void add_dead_letters(struct pipeline *pipeline, uint32_t match) {
    const struct setup *setup = pipeline->shared.setup;
    struct print_settings file = {terms_of(pipeline, "(dead letters)"), pipeline->dead_letters,
                                  .may_lose = true};
    uint32_t sink =
        setup->dead_letter_file
            ? add_node(pipeline, "dead letters", 1, &print_sink, &file, sizeof file)
            : add_topic_sink(pipeline, &(struct sink_setup){"(dead letters)", setup->dead_letter_topic,
                                                            .kafka = setup->kafka});
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, sink, EDGE_FORWARD);
    }
}

static void add_sink(struct pipeline *pipeline, uint32_t alerts, const struct sink_setup *sink) {
    const struct setup *setup = pipeline->shared.setup;
    if (!filter_passes_all(&sink->filter))
        alerts = add_after(pipeline, alerts, arena_printf(setup->arena, "%s filter", sink->name),
                           &filter_operator, &sink->filter, 0);
    if (sink->topic) {
        graph_add_edge(&pipeline->graph, alerts, add_topic_sink(pipeline, sink), EDGE_FORWARD);
    } else if (sink->destination) {
        struct courier_settings settings = {terms_of(pipeline, sink->name), sink->destination,
                                            sink->settings};
        add_after(pipeline, alerts, sink->name, &courier_sink, &settings, sizeof settings);
    } else {
        struct print_settings settings = {terms_of(pipeline, sink->name),
                                          setup->output,
                                          setup->readable,
                                          false,
                                          setup->on_alert,
                                          setup->context};
        add_after(pipeline, alerts, sink->name, &print_sink, &settings, sizeof settings);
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
    for (size_t i = 0; i < setup->sink_count; i++) add_sink(pipeline, alerts, &setup->sinks[i]);
}

void add_replies(struct pipeline *pipeline, uint32_t coordinator) {
    const struct setup *setup = pipeline->shared.setup;
    uint32_t sink = add_topic_sink(
        pipeline, &(struct sink_setup){"(replies)", setup->reply_topic, .kafka = setup->kafka});
    graph_add_edge(&pipeline->graph, coordinator, sink, EDGE_FORWARD);
}
