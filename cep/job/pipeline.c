#include "cep/job/pipeline.h"

#include <inttypes.h>

#include "connectors/file/print.h"
#include "connectors/kafka/sink.h"
#include "streams/order/sort.h"

enum { SORTED_ALERT_BYTES = 32 << 20 };

/* Copies the settings, unless their size is 0. */
static uint32_t add_node(struct pipeline *pipeline, const char *name, uint32_t parallelism,
                         const struct operator_type *type, const void *settings, size_t size) {
    struct arena *arena = pipeline->shared.setup->arena;
    uint32_t node = graph_add_node(&pipeline->graph, name, parallelism);
    pipeline->bindings = arena_extend(arena, pipeline->bindings, node, sizeof *pipeline->bindings);
    pipeline->bindings[node] = (struct binding){type, size ? arena_copy(arena, settings, size) : settings};
    return node;
}

static void add_route(struct pipeline *pipeline, uint32_t source) {
    uint32_t route = add_node(pipeline, "route", pipeline->graph.nodes[source].parallelism, &route_operator,
                              &pipeline->shared, 0);
    graph_add_edge(&pipeline->graph, source, route, EDGE_FORWARD);
}

static void add_sources(struct pipeline *pipeline) {
    const struct setup *setup = pipeline->shared.setup;
    if (setup->topic_count) {
        struct kafka_source_settings settings = {&pipeline->intake, &setup->kafka, setup->topics,
                                                 setup->topic_count};
        add_route(pipeline,
                  add_node(pipeline, "kafka", setup->parallelism, &kafka_source, &settings, sizeof settings));
    }
    if (setup->file_count) {
        struct file_source_settings settings = {&pipeline->intake, pipeline->files, setup->drain};
        uint32_t readers = !setup->live && fileset_is_worth_sharing(pipeline->files) ? setup->parallelism : 1;
        add_route(pipeline, add_node(pipeline, "files", readers, &file_source, &settings, sizeof settings));
    }
}

static uint32_t add_after(struct pipeline *pipeline, uint32_t before, const char *name,
                          const struct operator_type *type, const void *settings, size_t size) {
    uint32_t node = add_node(pipeline, name, 1, type, settings, size);
    graph_add_edge(&pipeline->graph, before, node, EDGE_FORWARD);
    return node;
}

static void add_sinks(struct pipeline *pipeline, uint32_t alerts) {
    const struct setup *setup = pipeline->shared.setup;
    if (!setup->live) {
        struct sort_settings settings = {SORTED_ALERT_BYTES};
        alerts = add_after(pipeline, alerts, "sort", &sort_operator, &settings, sizeof settings);
    }
    for (const struct sink_setup *sink = setup->sinks; sink < setup->sinks + setup->sink_count; sink++) {
        if (sink->topic) {
            struct kafka_sink_settings settings = {&sink->kafka, sink->topic, &setup->log};
            add_after(pipeline, alerts, sink->name, &kafka_sink, &settings, sizeof settings);
        } else {
            struct print_settings settings = {stdout, setup->readable};
            add_after(pipeline, alerts, sink->name, &print_sink, &settings, sizeof settings);
        }
    }
}

static void release(struct pipeline *pipeline) {
    graph_fini(&pipeline->graph);
    fileset_close(pipeline->files);
}

bool pipeline_start(struct pipeline *pipeline, struct setup *setup, struct error *err) {
    *pipeline = (struct pipeline){
        .shared = {setup, &pipeline->tally},
        .intake = {setup->rules->schema, &setup->log, &pipeline->tally.intake, setup->live}};
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (!stream_extend_schema(setup->streams[i], setup->rules->schema))
            return error_set(err, "the time field of %s is nested too deep", setup->stream_names[i]);
    }
    pipeline->files = fileset_open(setup->files, setup->file_count, &pipeline->intake, err);
    if (!pipeline->files) return false;
    add_sources(pipeline);
    uint32_t match = add_node(pipeline, "match", setup->parallelism, &match_operator, &pipeline->shared, 0);
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, match, EDGE_KEYED);
    }
    add_sinks(pipeline, match);
    pipeline->job = job_start(&pipeline->graph, pipeline->bindings, clock_system(), err);
    if (!pipeline->job) release(pipeline);
    return pipeline->job != NULL;
}

bool pipeline_finish(struct pipeline *pipeline, struct error *err) {
    bool ok = job_finish(pipeline->job, err);
    release(pipeline);
    return ok;
}

static void add_count(struct buffer *line, uint64_t count, const char *one, const char *several) {
    if (count) buffer_printf(line, ", %" PRIu64 " %s", count, count == 1 || !several ? one : several);
}

void pipeline_summarize(const struct pipeline *pipeline) {
    const struct tally *tally = &pipeline->tally;
    const struct setup *setup = pipeline->shared.setup;
    uint64_t events = tally->intake.events, alerts = tally->alerts;
    struct buffer line = {0};
    buffer_printf(&line, "%" PRIu64 " event%s, %" PRIu64 " alert%s", events, plural(events), alerts,
                  plural(alerts));
    add_count(&line, tally->intake.rejected, "rejected", NULL);
    add_count(&line, tally->intake.late, "late", NULL);
    add_count(&line, tally->intake.future, "from the future", NULL);
    add_count(&line, tally->intake.tombstones, "tombstone", "tombstones");
    add_count(&line, tally->keyless, "with no key", NULL);
    add_count(&line, tally->regexes_given_up, "regex match given up", "regex matches given up");
    add_count(&line, tally->pending, "deadline pending", "deadlines pending");
    if (tally->pending && !setup->live) buffer_add_string(&line, " (--drain lets them pass)");
    log_write(&setup->log, LOG_INFO, "%s", buffer_string(&line));
    buffer_fini(&line);
}
