#include "cep/job/pipeline.h"

#include "cep/job/nodes.h"
#include "cep/operators/route/undecided.h"

uint32_t add_node(struct pipeline *pipeline, const char *name, uint32_t parallelism,
                  const struct operator_type *type, const void *settings, size_t size) {
    struct arena *arena = pipeline->shared.setup->arena;
    uint32_t node = graph_add_node(&pipeline->graph, name, parallelism);
    if (!pipeline->shared.setup->ignores_attributes)
        pipeline->graph.nodes[node].attributes = type->attributes;
    pipeline->graph.nodes[node].is_spread = parallelism > 1;
    pipeline->bindings = arena_extend(arena, pipeline->bindings, node, sizeof *pipeline->bindings);
    pipeline->bindings[node] = (struct binding){type, size ? arena_copy(arena, settings, size) : settings};
    return node;
}

/* The coordinator is node 0. */
static void add_control_edges(struct pipeline *pipeline, uint32_t match) {
    const struct setup *setup = pipeline->shared.setup;
    for (uint32_t node = 1; node < match; node++) {
        if (pipeline->bindings[node].type != &route_operator)
            graph_add_edge(&pipeline->graph, 0, node, EDGE_CONTROL);
    }
    graph_add_edge(&pipeline->graph, match, 0, EDGE_CONTROL);
    if (setup->reply_topic) add_replies(pipeline, 0);
}

static void add_relayed_dead_letters(struct pipeline *pipeline, uint32_t match) {
    uint32_t relay = add_node(pipeline, "undecided", 1, &dead_letter_relay, NULL, 0);
    graph_add_edge(&pipeline->graph, match, relay, EDGE_CONTROL);
    add_dead_letters(pipeline, match);
    graph_add_edge(&pipeline->graph, relay, (uint32_t)pipeline->graph.node_count - 1, EDGE_FORWARD);
}

void pipeline_build_graph(struct pipeline *pipeline) {
    const struct setup *setup = pipeline->shared.setup;
    if (setup->live) add_node(pipeline, "coordinator", 1, &coordinator_operator, pipeline->coordinator, 0);
    add_sources(pipeline);
    uint32_t match = pipeline->match_node =
        add_node(pipeline, "match", setup->parallelism, &match_operator, &pipeline->shared, 0);
    for (uint32_t node = 0; node < match; node++) {
        if (pipeline->bindings[node].type == &route_operator)
            graph_add_edge(&pipeline->graph, node, match, EDGE_KEYED);
    }
    bool may_have_rounds = setup->live;
    for (const struct update *update = rule_registry_pending_after(pipeline->shared.registry, 0); update;
         update = update_next(update)) {
        const struct active_rules *active_rules = update->active_rules;
        may_have_rounds |= active_rules && active_rules->has_rounds;
    }
    if (may_have_rounds) graph_add_edge(&pipeline->graph, match, match, EDGE_KEYED);
    add_sinks(pipeline, match);
    if (setup->dead_letter_topic || setup->dead_letter_file) add_relayed_dead_letters(pipeline, match);
    if (setup->live) add_control_edges(pipeline, match);
}

void pipeline_init(struct pipeline *pipeline, const struct setup *setup) {
    *pipeline = (struct pipeline){.shared = {.setup = setup,
                                             .opening = &pipeline->opening,
                                             .registry = rule_registry_new(setup),
                                             .totals = &pipeline->totals,
                                             .recent = setup_is_watched(setup) ? recent_new() : NULL}};
    pipeline->coordinator = coordinator_new(pipeline->shared.registry, &pipeline->store, &pipeline->opening,
                                            &pipeline->totals.sources.gaps);
}

bool pipeline_open_state(struct pipeline *pipeline, struct setup *setup, struct error *err) {
    struct checkpoint *checkpoint = NULL;
    if (!setup->state) return true;
    if (!store_open(&pipeline->store, setup->state, true, err)) return false;
    return !setup->checkpoint_interval || (store_load(&pipeline->store, &setup->log, &checkpoint, err) &&
                                           coordinator_resume(pipeline->coordinator, setup, checkpoint, err));
}

bool pipeline_load_rules(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    const struct setup *setup = pipeline->shared.setup;
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (!stream_extend_schema(setup->streams[i],
                                  catalog_schema(rule_registry_catalog(pipeline->shared.registry))))
            diagnose_plain(diagnostics, "the time field of %s is nested too deep", setup->stream_names[i]);
    }
    return coordinator_load_rules(pipeline->coordinator, diagnostics);
}

void pipeline_fini(struct pipeline *pipeline) {
    graph_fini(&pipeline->graph);
    recent_free(pipeline->shared.recent);
    fileset_close(pipeline->files);
    if (pipeline->dead_letters) fclose(pipeline->dead_letters);
    coordinator_free(pipeline->coordinator);
    store_close(&pipeline->store);
    rule_registry_free(pipeline->shared.registry);
}

static const struct lookup *lookup_of_update(void *registry, uint64_t number) {
    const struct update *update = rule_registry_offered(registry, number);
    return update ? update->routing->lookup : NULL;
}

static bool open_files(struct pipeline *pipeline, struct error *err) {
    const struct setup *setup = pipeline->shared.setup;
    if (setup->dead_letter_file && !(pipeline->dead_letters = fopen(setup->dead_letter_file, "ae")))
        return error_from_errno(err, "writing %s", setup->dead_letter_file);
    pipeline->files =
        fileset_open(setup->files, setup->file_count,
                     catalog_schema(rule_registry_catalog(pipeline->shared.registry)), setup->live, err);
    return pipeline->files && fileset_restore(pipeline->files, &pipeline->source_settings, err);
}

bool pipeline_lay_out(struct pipeline *pipeline, struct error *err) {
    const struct setup *setup = pipeline->shared.setup;
    const struct opening *opening = pipeline->shared.opening;
    struct transport *transport = pipeline->shared.transport;
    pipeline->source_settings = (struct source_settings){
        .lookup = opening->routing->lookup,
        .later_lookups = {lookup_of_update, pipeline->shared.registry},
        .log = &setup->log,
        .counts = &pipeline->totals.sources,
        .regexes_given_up = &pipeline->totals.regexes_given_up,
        .live = setup->live,
        .has_dead_letters = setup->dead_letter_topic || setup->dead_letter_file,
        .restored = opening->restored,
        .floor = opening->summary.watermark > TIME_MIN + 1 ? opening->summary.watermark : TIME_MIN,
        .from = setup->from,
        .to = setup->to,
        .fast_paths = setup->fast_paths};
    if (!(transport && transport_layout(transport)->own) && !open_files(pipeline, err)) return false;
    pipeline_build_graph(pipeline);
    pipeline->job =
        job_lay_out(&pipeline->graph, pipeline->bindings,
                    &(struct job_options){clock_system(), setup->meters, transport, setup->fast_paths}, err);
    return pipeline->job != NULL;
}

bool pipeline_start(struct pipeline *pipeline, int cancel_fd, struct error *err) {
    if (!coordinator_prepare(pipeline->coordinator, cancel_fd, err) || !pipeline_lay_out(pipeline, err))
        return false;
    job_launch(pipeline->job);
    return true;
}

bool pipeline_finish(struct pipeline *pipeline, struct error *err) {
    return job_finish(pipeline->job, err);
}
