/* weir run */
#include "cep/commands/service.h"
#include "cep/config/config.h"

static enum status serve(struct service *service, const struct setup *setup) {
    struct error err;
    size_t rules = service->pipeline.coordinator.book->roster->count;
    if (!service_catch_signals(service, &err)) return command_failed(&err);
    log_write(&setup->log, LOG_INFO, "starting with %zu rule%s from files, at parallelism %u", rules,
              plural(rules), setup->parallelism);
    if (!pipeline_start(&service->pipeline, service->signal_fd, &err)) return command_failed(&err);
    while (service_wait(service, -1)) continue;
    return service_finish(service);
}

static enum status run_with(struct setup *setup, const struct arguments *arguments) {
    const char *path = argument_value(arguments, "config");
    if (arguments->operands.count)
        return command_misused(arguments, "unexpected `%s`; name the config with -c",
                               arguments->operands.items[0]);
    struct diagnostics diagnostics = {0};
    config_load(setup, path ? path : "weir.yaml", &diagnostics);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    struct error err;
    if (!argument_parallelism(arguments, &setup->parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    setup_choose_display(setup, argument_value(arguments, "json") != NULL);

    struct service service;
    pipeline_init(&service.pipeline, setup, &diagnostics);
    enum status status = command_show(&diagnostics) ? serve(&service, setup) : STATUS_USAGE;
    pipeline_fini(&service.pipeline);
    return status;
}

static enum status run(const struct arguments *arguments) {
    struct setup setup;
    setup_init(&setup, true);
    enum status status = run_with(&setup, arguments);
    setup_fini(&setup);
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
