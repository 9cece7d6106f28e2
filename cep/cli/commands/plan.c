/* weir plan */
#include <sys/stat.h>

#include "cep/cli/commands/inputs.h"
#include "cep/config/config.h"
#include "cep/plan/describe.h"
#include "cep/plan/draw.h"
#include "cep/state/saved_tables.h"

static void draw_json(struct buffer *out, const json_t *plan) {
    char *text = json_dumps(plan, JSON_INDENT(2));
    buffer_printf(out, "%s\n", text);
    free(text);
}

static const struct style {
    const char *name;
    void (*draw)(struct buffer *out, const json_t *plan);
} formats[] = {{"text", draw_text}, {"json", draw_json}, {"dot", draw_dot}};

/* As the latest checkpoint has them; or if it has not, by the size of a table's file. */
static GHashTable *weigh_tables(const struct job_spec *spec) {
    struct store store;
    struct checkpoint *checkpoint = NULL;
    struct error err;
    if (store_open(&store, spec->state, false, &err)) store_load(&store, &spec->log, &checkpoint, &err);
    GHashTable *sizes = table_sizes(checkpoint);
    for (const struct table_spec *table = spec->tables; table < spec->tables + spec->table_count; table++) {
        struct stat status;
        if (table->file && !g_hash_table_contains(sizes, table->name) && !stat(table->file, &status))
            g_hash_table_insert(sizes, g_strdup(table->name), GSIZE_TO_POINTER(status.st_size));
    }
    checkpoint_free(checkpoint);
    store_close(&store);
    return sizes;
}

static void print_plan(struct pipeline *pipeline, const struct style *format) {
    const struct active_rules *active_rules = rule_registry_rules(pipeline->shared.registry);
    pipeline_build_graph(pipeline);
    json_t *plan = describe_graphs(&pipeline->graph), *rules = json_array();
    for (size_t i = 0; i < active_rules->count; i++)
        json_array_append_new(rules, describe_rule(active_rules->members[i].rule));
    json_object_set_new(plan, "rules", rules);
    if (pipeline->shared.spec->cluster.name) {
        GHashTable *sizes = weigh_tables(pipeline->shared.spec);
        json_object_set_new(plan, "tables", describe_tables(pipeline->shared.registry, sizes));
        g_hash_table_unref(sizes);
    }
    struct buffer out = {0};
    format->draw(&out, plan);
    fputs(buffer_string(&out), stdout);
    buffer_fini(&out);
    json_decref(plan);
}

static enum status plan(const struct arguments *arguments) {
    const char *config = argument_value(arguments, "config"), *name = argument_value(arguments, "format");
    if (!config == !arguments->operands.count)
        return command_misused(arguments, "name either pattern files or a config");
    const struct style *format = formats, *end = formats + COUNT_OF(formats);
    while (name && format < end && g_ascii_strcasecmp(name, format->name) != 0) format++;
    if (format == end) return command_misused(arguments, "--format is text, json or dot, and not `%s`", name);
    struct job_spec *spec = command_spec(arguments, config != NULL);
    struct diagnostics diagnostics = {0};
    struct error err;
    spec->rule_paths = config ? NULL : arguments->operands.items;
    spec->rule_path_count = arguments->operands.count;
    if (config) config_load(spec, config, &diagnostics);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    if (!argument_parallelism(arguments, &spec->parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    spec->ignores_attributes |= argument_value(arguments, "no-attributes") != NULL;
    struct pipeline pipeline;
    bool ok = inputs_load(&pipeline, spec);
    /* Only now, since without any stream the rules may name whichever they like. */
    if (!config) spec_add_file(spec, spec_stream(spec, "events"), "-");
    if (!config) spec_add_sink(spec, "stdout", NULL);
    if (ok) print_plan(&pipeline, format);
    pipeline_fini(&pipeline);
    return ok ? STATUS_DONE : STATUS_USAGE;
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "plan the service, and not a replay of one file"},
    {"format", 0, "text|json|dot", "default: text"},
    {"parallelism", 'p', "N", "overrides the config's"},
    {"no-attributes", 0, NULL, "plan without the operators' attributes"},
    {0},
};

const struct command plan_command = {"plan", "(RULES... | -c weir.yaml) [options]",
                                     "Print the stream graph, the job graph and the automata", flags, plan};
