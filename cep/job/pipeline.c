#include "cep/job/pipeline.h"

static struct alert_log *new_log(const struct job_spec *spec, const char *name, event_time retention) {
    return alert_log_new(
        &(struct alert_log_options){name, spec_database_folders(spec), &spec->log, retention});
}

void pipeline_init(struct pipeline *pipeline, const struct job_spec *spec) {
    *pipeline = (struct pipeline){.shared = {.spec = spec,
                                             .opening = &pipeline->opening,
                                             .registry = rule_registry_new(spec),
                                             .totals = &pipeline->totals,
                                             .activity = activity_new()},
                                  .alert_log = new_log(spec, "alerts", spec->alert_retention),
                                  .dead_letter_log = new_log(spec, "dead-letters", 0),
                                  .reply_log = new_log(spec, "replies", 0)};
    pipeline->coordinator = coordinator_new(pipeline->shared.registry, &pipeline->store, &pipeline->opening,
                                            &pipeline->totals.sources.gaps);
}

bool pipeline_open_state(struct pipeline *pipeline, struct job_spec *spec, struct error *err) {
    struct checkpoint *checkpoint = NULL;
    if (!spec->state) return true;
    if (!store_open(&pipeline->store, spec->state, true, err)) return false;
    return !spec->checkpoint_interval || (store_load(&pipeline->store, &spec->log, &checkpoint, err) &&
                                          coordinator_resume(pipeline->coordinator, spec, checkpoint, err));
}

bool pipeline_load_rules(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    const struct job_spec *spec = pipeline->shared.spec;
    for (size_t i = 0; i < spec->stream_count; i++) {
        if (!stream_extend_schema(spec->streams[i],
                                  catalog_schema(rule_registry_catalog(pipeline->shared.registry))))
            diagnose_plain(diagnostics, "the time or tiebreak field of %s is nested too deep",
                           spec->stream_names[i]);
    }
    return coordinator_load_rules(pipeline->coordinator, diagnostics);
}

void pipeline_fini(struct pipeline *pipeline) {
    graph_fini(&pipeline->graph);
    activity_free(pipeline->shared.activity);
    alert_log_free(pipeline->alert_log);
    alert_log_free(pipeline->dead_letter_log);
    alert_log_free(pipeline->reply_log);
    fileset_close(pipeline->files);
    if (pipeline->dead_letters) fclose(pipeline->dead_letters);
    coordinator_free(pipeline->coordinator);
    store_close(&pipeline->store);
    rule_registry_free(pipeline->shared.registry);
}

static struct source_plan plan_for(const struct routing *routing) {
    return (struct source_plan){routing->lookup, routing->waits_with};
}

static struct source_plan plan_of_update(void *registry, uint64_t number) {
    const struct update *update = rule_registry_offered(registry, number);
    return update ? plan_for(update->routing) : (struct source_plan){0};
}

static bool open_files(struct pipeline *pipeline, struct error *err) {
    const struct job_spec *spec = pipeline->shared.spec;
    if (spec->dead_letter_file && !(pipeline->dead_letters = fopen(spec->dead_letter_file, "ae")))
        return error_from_errno(err, "writing %s", spec->dead_letter_file);
    pipeline->files =
        fileset_open(spec->files, spec->file_count,
                     catalog_schema(rule_registry_catalog(pipeline->shared.registry)), spec->live, err);
    return pipeline->files && fileset_restore(pipeline->files, &pipeline->source_settings, err);
}

bool pipeline_lay_out(struct pipeline *pipeline, struct error *err) {
    const struct job_spec *spec = pipeline->shared.spec;
    const struct opening *opening = pipeline->shared.opening;
    struct transport *transport = pipeline->shared.transport;
    pipeline->source_settings = (struct source_settings){
        .plan = plan_for(opening->routing),
        .stream_count = spec->stream_count,
        .later_plans = {plan_of_update, pipeline->shared.registry},
        .log = &spec->log,
        .counts = &pipeline->totals.sources,
        .activity = pipeline->shared.activity,
        .regexes_given_up = &pipeline->totals.regexes_given_up,
        .live = spec->live,
        .has_dead_letters = spec->dead_letter_topic || spec->dead_letter_file,
        .restored = opening->restored,
        .floor = opening->summary.watermark > TIME_MIN + 1 ? opening->summary.watermark : TIME_MIN,
        .from = spec->from,
        .to = spec->to,
        .fast_paths = spec->fast_paths};
    if (!source_restore_activity(&pipeline->source_settings, err)) return false;
    if (!(transport && transport_layout(transport)->own) && !open_files(pipeline, err)) return false;
    pipeline_build_graph(pipeline);
    pipeline->job = job_lay_out(
        &pipeline->graph, pipeline->bindings,
        &(struct job_options){clock_system(), spec->meters, transport, spec->fast_paths, spec->stream_count},
        err);
    return pipeline->job != NULL;
}

bool pipeline_start(struct pipeline *pipeline, int cancel_fd, struct error *err) {
    if (!coordinator_prepare(pipeline->coordinator, cancel_fd, err) || !pipeline_lay_out(pipeline, err))
        return false;
    job_launch(pipeline->job);
    return true;
}
