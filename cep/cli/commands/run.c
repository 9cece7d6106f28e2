/* weir run */
#include <malloc.h>

#include "cep/cli/commands/service.h"
#include "cep/cluster/node.h"
#include "cep/config/config.h"
#include "cep/config/job_config.h"

enum { TRIM_INTERVAL_MS = 15000 };

static enum status serve(struct service *service, struct job_spec *spec) {
    struct error err;
    struct diagnostics diagnostics = {0};
    if (!pipeline_open_state(&service->pipeline, spec, &err)) return command_log_failure(&spec->log, &err);
    if (pipeline_load_rules(&service->pipeline, &diagnostics))
        spec_check_sink_globs(spec, rule_registry_rules(service->pipeline.shared.registry), &diagnostics);
    if (!log_diagnostics(&spec->log, &diagnostics)) return STATUS_USAGE;
    size_t rules = rule_registry_rules(service->pipeline.shared.registry)->count;
    if (!service_catch_signals(service, &err)) return command_log_failure(&spec->log, &err);
    log_write(&spec->log, LOG_INFO, "starting with %zu rule%s at parallelism %u", rules, plural(rules),
              spec->parallelism);
    if (!(service->api = api_start(&service->pipeline, &err)) || !service_start(service, &err))
        return command_log_failure(&spec->log, &err);
    /* Each thread's heap keeps its highest mark unless it is told to give free pages back. */
    while (service_wait(service, TRIM_INTERVAL_MS)) malloc_trim(0);
    return service_finish(service);
}

static enum status serve_in_cluster(const struct job_spec *spec, const char *path) {
    struct service signals = {0};
    struct diagnostics diagnostics = {0};
    struct error err;
    if (!service_catch_signals(&signals, &err)) return command_log_failure(&spec->log, &err);
    json_t *config = config_as_written(path, &diagnostics);
    if (!log_diagnostics(&spec->log, &diagnostics)) return STATUS_USAGE;
    bool ok =
        node_run(&(struct node_settings){spec, path, config, signals.signal_fd, signals.reload_fd}, &err);
    json_decref(config);
    return ok ? STATUS_DONE : command_log_failure(&spec->log, &err);
}

static enum status run(const struct arguments *arguments) {
    struct job_spec *spec = command_spec(arguments, true);
    const char *path = argument_value(arguments, "config");
    if (arguments->operands.count)
        return command_misused(arguments, "unexpected `%s`; name the config with -c",
                               arguments->operands.items[0]);
    struct error err;
    uint32_t parallelism = 0;
    if (!argument_parallelism(arguments, &parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    struct diagnostics diagnostics = {0};
    if (!path) path = "weir.yaml";
    config_load(spec, path, &diagnostics);
    if (!log_diagnostics(&spec->log, &diagnostics)) return STATUS_USAGE;
    if (parallelism) spec->parallelism = parallelism;
    spec_choose_display(spec, argument_value(arguments, "json") != NULL);
    if (spec->cluster.name) return serve_in_cluster(spec, path);

    struct service service = {0};
    pipeline_init(&service.pipeline, spec);
    enum status status = serve(&service, spec);
    api_stop(service.api);
    pipeline_fini(&service.pipeline);
    return status;
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "default: weir.yaml"},
    {"parallelism", 'p', "N", "overrides the config's"},
    {"json", 0, NULL, "print JSON on a terminal too"},
    {0},
};

const struct command run_command = {"run", "[-c weir.yaml] [options]",
                                    "Run the service: read topics, match rules, send alerts", flags, run};
