/* Builds the stream graph of a job, and binds each node to its operator. */
#include <unistd.h>

#include "cep/job/pipeline.h"
#include "cep/operators/route/undecided.h"
#include "cep/sinks/kinds.h"
#include "connectors/file/print.h"
#include "connectors/kafka/source/source.h"
#include "connectors/sink/delivery.h"
#include "connectors/sink/log_writer.h"
#include "streams/order/sort.h"

enum { SORTED_ALERT_BYTES = 32 << 20 };

/* Copies the settings, unless their size is 0. */
static uint32_t add_node(struct pipeline *pipeline, const char *name, uint32_t parallelism,
                         const struct operator_type *type, const void *settings, size_t size) {
    struct arena *arena = pipeline->shared.spec->arena;
    uint32_t node = graph_add_node(&pipeline->graph, name, parallelism);
    if (!pipeline->shared.spec->ignores_attributes) pipeline->graph.nodes[node].attributes = type->attributes;
    pipeline->graph.nodes[node].is_spread = parallelism > 1;
    pipeline->bindings = arena_extend(arena, pipeline->bindings, node, sizeof *pipeline->bindings);
    pipeline->bindings[node] = (struct binding){type, size ? arena_copy(arena, settings, size) : settings};
    return node;
}

/* Every route comes before the match node. */
static void add_edges_from_routes(struct pipeline *pipeline, uint32_t to, enum edge_kind kind) {
    for (uint32_t node = 0; node < pipeline->match_node; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, to, kind);
    }
}

static void add_route(struct pipeline *pipeline, uint32_t source) {
    uint32_t route = add_node(pipeline, "route", pipeline->graph.nodes[source].parallelism, &route_operator,
                              &pipeline->shared, 0);
    graph_add_edge(&pipeline->graph, source, route, EDGE_FORWARD);
}

static void add_sources(struct pipeline *pipeline) {
    const struct job_spec *spec = pipeline->shared.spec;
    if (spec->topic_count) {
        FILE *progress = !spec->live && isatty(STDERR_FILENO) ? stderr : NULL;
        struct kafka_source_settings settings = {&pipeline->source_settings, &spec->kafka, spec->topics,
                                                 spec->topic_count,          spec->drain,  progress};
        uint32_t readers = spec->live ? spec->parallelism : 1;
        add_route(pipeline, add_node(pipeline, "kafka", readers, &kafka_source, &settings, sizeof settings));
    }
    if (spec->file_count) {
        struct file_source_settings settings = {&pipeline->source_settings, pipeline->files, spec->drain,
                                                spec->topic_count && spec->live ? FILES_STEP_ASIDE
                                                : spec->checkpoint_interval     ? FILES_STOP_JOB
                                                                                : FILES_END_INPUT};
        uint32_t readers = !spec->live && pipeline->files && fileset_is_worth_sharing(pipeline->files)
                               ? spec->parallelism
                               : 1;
        add_route(pipeline, add_node(pipeline, "files", readers, &file_source, &settings, sizeof settings));
    }
}

static uint32_t add_after(struct pipeline *pipeline, uint32_t before, const char *name,
                          const struct operator_type *type, const void *settings, size_t size) {
    uint32_t node = add_node(pipeline, name, 1, type, settings, size);
    graph_add_edge(&pipeline->graph, before, node, EDGE_FORWARD);
    return node;
}

static struct sink_options options_of(struct pipeline *pipeline, const char *name) {
    const struct job_spec *spec = pipeline->shared.spec;
    return (struct sink_options){.name = name,
                                 .bytes_max = spec->limits.undelivered_bytes,
                                 .log = &spec->log,
                                 .restored = pipeline->shared.opening->restored,
                                 .folders = spec_database_folders(spec),
                                 .parked = &pipeline->totals.parked,
                                 .job_id = pipeline->shared.opening->summary.job,
                                 .state_folder = spec->state,
                                 .leader_check = spec->leader_check};
}

static bool is_removed(const void *spec, const char *sink) {
    return !spec_has_lasting_sink(spec, sink);
}

static uint32_t add_log(struct pipeline *pipeline, const char *name, struct alert_log *log) {
    const struct job_spec *spec = pipeline->shared.spec;
    struct removed_settings settings = {options_of(pipeline, name), spec->alert_retention,
                                        log == pipeline->alert_log ? is_removed : NULL, spec};
    settings.options.alerts = log;
    settings.options.hold = alert_log_add_hold(log);
    return add_node(pipeline, name, 1, &log_writer_operator, &settings, sizeof settings);
}

/* `before` is the writer of the log, if the sink has an outbox. */
static void add_sink(struct pipeline *pipeline, uint32_t before, const struct sink_spec *sink,
                     struct alert_log *log) {
    const struct job_spec *spec = pipeline->shared.spec;
    struct sink_options options = options_of(pipeline, sink->name);
    options.filter = (struct sink_filter){alert_filter_passes,
                                          arena_copy(spec->arena, &sink->filter, sizeof sink->filter)};
    if (!sink->destination) {
        struct print_settings print = {options, spec->output, spec->readable, .on_record = spec->on_alert,
                                       spec->context};
        add_after(pipeline, before, sink->name, &print_sink, &print, sizeof print);
        return;
    }
    options.alerts = log;
    options.hold = alert_log_add_hold(log);
    struct delivery_settings delivery = {options, sink->destination, sink->settings};
    uint32_t node = add_after(pipeline, before, sink->name, delivery_operator(sink->destination), &delivery,
                              sizeof delivery);
    pipeline->sink_nodes = arena_extend(spec->arena, pipeline->sink_nodes, pipeline->sink_node_count,
                                        sizeof *pipeline->sink_nodes);
    pipeline->sink_nodes[pipeline->sink_node_count++] = (struct sink_node){sink->name, node, log};
}

/* A sink of the job's own, behind a log of its own. Returns the node that takes its records. */
static uint32_t add_own_sink(struct pipeline *pipeline, const char *name, const char *topic,
                             struct alert_log *log) {
    const struct job_spec *spec = pipeline->shared.spec;
    struct sink_spec sink = spec_topic_sink(spec, name, topic);
    uint32_t writer = add_log(pipeline, arena_printf(spec->arena, "%s log", name), log);
    add_sink(pipeline, writer, &sink, log);
    return writer;
}

static void add_dead_letters(struct pipeline *pipeline) {
    const struct job_spec *spec = pipeline->shared.spec;
    struct print_settings file = {options_of(pipeline, "(dead letters)"), pipeline->dead_letters,
                                  .may_lose = true};
    uint32_t relay = add_node(pipeline, "undecided", 1, &dead_letter_relay, NULL, 0);
    uint32_t sink =
        spec->dead_letter_file
            ? add_node(pipeline, "dead letters", 1, &print_sink, &file, sizeof file)
            : add_own_sink(pipeline, "(dead letters)", spec->dead_letter_topic, pipeline->dead_letter_log);
    graph_add_edge(&pipeline->graph, pipeline->match_node, relay, EDGE_CONTROL);
    add_edges_from_routes(pipeline, sink, EDGE_FORWARD);
    graph_add_edge(&pipeline->graph, relay, sink, EDGE_FORWARD);
}

static bool needs_alert_log(const struct job_spec *spec) {
    bool is_needed = spec->live && (spec->checkpoint_interval || spec_is_watched(spec));
    for (size_t i = 0; i < spec->sink_count; i++) is_needed |= spec->sinks[i].destination != NULL;
    return is_needed;
}

static void add_sinks(struct pipeline *pipeline, uint32_t alerts) {
    const struct job_spec *spec = pipeline->shared.spec;
    if (!spec->live && spec->sink_count) {
        struct sort_settings settings = {SORTED_ALERT_BYTES};
        alerts = add_after(pipeline, alerts, "sort",
                           spec_waits_for_all_input(spec) ? &sort_at_end_operator : &sort_operator, &settings,
                           sizeof settings);
    }
    if (needs_alert_log(spec)) {
        pipeline->alert_log_node = add_log(pipeline, "alert log", pipeline->alert_log);
        graph_add_edge(&pipeline->graph, alerts, pipeline->alert_log_node, EDGE_FORWARD);
        alerts = pipeline->alert_log_node;
    }
    for (size_t i = 0; i < spec->sink_count; i++)
        add_sink(pipeline, alerts, &spec->sinks[i], pipeline->alert_log);
}

/* The coordinator is node 0. */
static void add_control_edges(struct pipeline *pipeline, uint32_t match) {
    const struct job_spec *spec = pipeline->shared.spec;
    for (uint32_t node = 1; node < match; node++) {
        if (pipeline->bindings[node].type != &route_operator)
            graph_add_edge(&pipeline->graph, 0, node, EDGE_CONTROL);
    }
    graph_add_edge(&pipeline->graph, match, 0, EDGE_CONTROL);
    if (spec->reply_topic)
        graph_add_edge(&pipeline->graph, 0,
                       add_own_sink(pipeline, "(replies)", spec->reply_topic, pipeline->reply_log),
                       EDGE_FORWARD);
}

void pipeline_build_graph(struct pipeline *pipeline) {
    const struct job_spec *spec = pipeline->shared.spec;
    if (spec->live) add_node(pipeline, "coordinator", 1, &coordinator_operator, pipeline->coordinator, 0);
    add_sources(pipeline);
    uint32_t match = pipeline->match_node =
        add_node(pipeline, "match", spec->parallelism, &match_operator, &pipeline->shared, 0);
    add_edges_from_routes(pipeline, match, EDGE_KEYED);
    bool may_have_rounds = spec->live;
    for (const struct update *update = rule_registry_pending_after(pipeline->shared.registry, 0); update;
         update = update_next(update)) {
        const struct active_rules *active_rules = update->active_rules;
        may_have_rounds |= active_rules && active_rules->has_rounds;
    }
    if (may_have_rounds) graph_add_edge(&pipeline->graph, match, match, EDGE_KEYED);
    add_sinks(pipeline, match);
    if (spec->dead_letter_topic || spec->dead_letter_file) add_dead_letters(pipeline);
    if (spec->live) add_control_edges(pipeline, match);
}
