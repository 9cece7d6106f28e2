#include "cep/job/pipeline.h"

#include <inttypes.h>
#include <unistd.h>

#include "connectors/file/print.h"
#include "connectors/kafka/range.h"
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
    if (setup->topic_count && !setup->live) {
        struct kafka_range_settings settings = {
            {&pipeline->intake, &setup->kafka, setup->topics, setup->topic_count},
            setup->drain,
            isatty(STDERR_FILENO) ? stderr : NULL};
        add_route(pipeline, add_node(pipeline, "kafka", 1, &kafka_range_source, &settings, sizeof settings));
    } else if (setup->topic_count) {
        struct kafka_source_settings settings = {&pipeline->intake, &setup->kafka, setup->topics,
                                                 setup->topic_count};
        add_route(pipeline,
                  add_node(pipeline, "kafka", setup->parallelism, &kafka_source, &settings, sizeof settings));
    }
    if (setup->file_count) {
        struct file_source_settings settings = {&pipeline->intake, pipeline->files, setup->drain,
                                                setup->topic_count && setup->live ? FILES_STEP_ASIDE
                                                : setup->checkpoint_interval      ? FILES_STOP_JOB
                                                                                  : FILES_END_INPUT};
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

/* The names of sinks that are not the user's are in brackets. */
static uint32_t add_topic_sink(struct pipeline *pipeline, const struct sink_setup *sink) {
    const struct setup *setup = pipeline->shared.setup;
    const struct coordinator *coordinator = &pipeline->coordinator;
    const char *identity =
        sink->exactly_once ? arena_printf(setup->arena, "weir-%s-%s", coordinator->summary.job, sink->name)
                           : NULL;
    struct kafka_sink_settings settings = {arena_copy(setup->arena, &sink->kafka, sizeof sink->kafka),
                                           sink->topic,
                                           sink->name,
                                           identity,
                                           setup->limits.undelivered_bytes,
                                           &setup->log,
                                           coordinator->restored,
                                           &pipeline->tally.dropped};
    return add_node(pipeline, sink->name, 1, sink->exactly_once ? &kafka_transaction_sink : &kafka_sink,
                    &settings, sizeof settings);
}

static void add_dead_letters(struct pipeline *pipeline, uint32_t match) {
    const struct setup *setup = pipeline->shared.setup;
    struct print_settings file = {.file = pipeline->dead_letters, .log = &setup->log};
    uint32_t sink =
        file.file ? add_node(pipeline, "dead letters", 1, &print_sink, &file, sizeof file)
                  : add_topic_sink(pipeline, &(struct sink_setup){"(dead letters)", setup->dead_letter_topic,
                                                                  setup->kafka, false});
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, sink, EDGE_FORWARD);
    }
}

static void add_sinks(struct pipeline *pipeline, uint32_t alerts) {
    const struct setup *setup = pipeline->shared.setup;
    if (!setup->live && setup->sink_count) {
        struct sort_settings settings = {SORTED_ALERT_BYTES};
        alerts = add_after(pipeline, alerts, "sort", &sort_operator, &settings, sizeof settings);
    }
    for (const struct sink_setup *sink = setup->sinks; sink < setup->sinks + setup->sink_count; sink++) {
        if (sink->topic) {
            graph_add_edge(&pipeline->graph, alerts, add_topic_sink(pipeline, sink), EDGE_FORWARD);
        } else {
            struct print_settings settings = {setup->output, setup->readable, NULL, setup->on_alert,
                                              setup->context};
            add_after(pipeline, alerts, sink->name, &print_sink, &settings, sizeof settings);
        }
    }
}

/* The coordinator is node 0. */
static void add_control_edges(struct pipeline *pipeline, uint32_t match) {
    const struct setup *setup = pipeline->shared.setup;
    for (uint32_t node = 1; node < match; node++) {
        if (pipeline->bindings[node].type != &route_operator)
            graph_add_edge(&pipeline->graph, 0, node, EDGE_CONTROL);
    }
    graph_add_edge(&pipeline->graph, match, 0, EDGE_CONTROL);
    if (setup->reply_topic)
        graph_add_edge(&pipeline->graph, 0,
                       add_topic_sink(pipeline, &(struct sink_setup){"(replies)", setup->reply_topic,
                                                                     setup->kafka, false}),
                       EDGE_FORWARD);
}

static void build_graph(struct pipeline *pipeline) {
    const struct setup *setup = pipeline->shared.setup;
    if (setup->live) add_node(pipeline, "coordinator", 1, &coordinator_operator, &pipeline->coordinator, 0);
    add_sources(pipeline);
    uint32_t match = add_node(pipeline, "match", setup->parallelism, &match_operator, &pipeline->shared, 0);
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, match, EDGE_KEYED);
    }
    bool may_have_rounds = setup->live;
    for (size_t i = 0; i < pipeline->coordinator.opening_count; i++) {
        const struct roster *roster = pipeline->coordinator.opening[i]->roster;
        may_have_rounds |= roster && roster->has_rounds;
    }
    if (may_have_rounds) graph_add_edge(&pipeline->graph, match, match, EDGE_KEYED);
    add_sinks(pipeline, match);
    if (pipeline->intake.has_dead_letters) add_dead_letters(pipeline, match);
    if (setup->live) add_control_edges(pipeline, match);
}

void pipeline_init(struct pipeline *pipeline, const struct setup *setup) {
    *pipeline = (struct pipeline){.shared = {setup, &pipeline->coordinator, &pipeline->tally}};
    coordinator_init(&pipeline->coordinator, setup);
}

bool pipeline_load_rules(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    const struct setup *setup = pipeline->shared.setup;
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (!stream_extend_schema(setup->streams[i], catalog_schema(pipeline->coordinator.book->catalog)))
            diagnose_plain(diagnostics, "the time field of %s is nested too deep", setup->stream_names[i]);
    }
    return coordinator_load_rules(&pipeline->coordinator, diagnostics);
}

void pipeline_fini(struct pipeline *pipeline) {
    graph_fini(&pipeline->graph);
    fileset_close(pipeline->files);
    if (pipeline->dead_letters) fclose(pipeline->dead_letters);
    coordinator_fini(&pipeline->coordinator);
}

bool pipeline_start(struct pipeline *pipeline, int cancel_fd, struct error *err) {
    const struct setup *setup = pipeline->shared.setup;
    struct coordinator *coordinator = &pipeline->coordinator;
    if (!coordinator_prepare(coordinator, cancel_fd, err)) return false;
    pipeline->intake = (struct intake_settings){
        coordinator->opening_routing->lookup,
        &setup->log,
        &pipeline->tally.intake,
        setup->live,
        setup->dead_letter_topic || setup->dead_letter_file,
        coordinator->restored,
        coordinator->summary.watermark > TIME_MIN + 1 ? coordinator->summary.watermark : TIME_MIN,
        setup->from,
        setup->to};
    if (setup->dead_letter_file && !(pipeline->dead_letters = fopen(setup->dead_letter_file, "ae")))
        return error_from_errno(err, "writing %s", setup->dead_letter_file);
    pipeline->files = fileset_open(setup->files, setup->file_count,
                                   catalog_schema(coordinator->book->catalog), setup->live, err);
    if (!pipeline->files || !fileset_restore(pipeline->files, &pipeline->intake, err)) return false;
    build_graph(pipeline);
    pipeline->job = job_start(&pipeline->graph, pipeline->bindings, clock_system(), err);
    return pipeline->job != NULL;
}

bool pipeline_finish(struct pipeline *pipeline, struct error *err) {
    return job_finish(pipeline->job, err);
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
    add_count(&line, pipeline->coordinator.rejected, "update or row rejected", "updates or rows rejected");
    add_count(&line, tally->intake.late, "late", NULL);
    add_count(&line, tally->intake.future, "from the future", NULL);
    add_count(&line, tally->intake.tombstones, "tombstone", "tombstones");
    add_count(&line, tally->keyless, "with no key", NULL);
    add_count(&line, tally->regexes_given_up, "regex match given up", "regex matches given up");
    add_count(&line, tally->shed, "started match shed", "started matches shed");
    add_count(&line, tally->dropped, "too large to deliver", NULL);
    add_count(&line, tally->pending, "deadline pending", "deadlines pending");
    if (tally->pending && !setup->live) buffer_add_string(&line, " (--drain lets them pass)");
    log_write(&setup->log, LOG_INFO, "%s", buffer_string(&line));
    buffer_fini(&line);
}
