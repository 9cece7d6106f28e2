/* weir check */
#include "cep/cli/flags/command.h"
#include "cep/config/config.h"
#include "cep/job/pipeline.h"

static enum status check(const struct arguments *arguments) {
    const char *config = argument_value(arguments, "config");
    if (!config == !arguments->operands.count)
        return command_misused(arguments, "name either pattern files or a config");
    struct job_spec *spec = command_spec(arguments, true);
    struct diagnostics diagnostics = {0};
    spec->rule_paths = config ? NULL : arguments->operands.items;
    spec->rule_path_count = arguments->operands.count;
    size_t rules = 0;
    if (!config || config_load(spec, config, &diagnostics)) {
        struct pipeline pipeline;
        pipeline_init(&pipeline, spec);
        if (pipeline_load_rules(&pipeline, &diagnostics))
            spec_check_sink_globs(spec, rule_registry_rules(pipeline.shared.registry), &diagnostics);
        rules = rule_registry_rules(pipeline.shared.registry)->count;
        pipeline_fini(&pipeline);
    }
    size_t warnings = diagnostics.warnings;
    bool ok = command_show(&diagnostics);
    if (ok) printf("%zu rule%s, %zu warning%s\n", rules, plural(rules), warnings, plural(warnings));
    return ok && !(warnings && argument_value(arguments, "strict")) ? STATUS_DONE : STATUS_USAGE;
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "check a config and the rules that it names"},
    {"strict", 0, NULL, "let warnings fail the check too"},
    {0},
};

const struct command check_command = {"check", "RULES... | -c weir.yaml",
                                      "Load rules, and report mistakes and likely traps", flags, check};
