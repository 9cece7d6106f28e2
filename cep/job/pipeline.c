#include "cep/job/pipeline.h"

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
