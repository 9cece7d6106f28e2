/* weir explain */
#include "cep/cli/commands/inputs.h"
#include "cep/explain/explainer.h"

/* An operand that names no file or folder is the rule's name. */
static const char *take_name(struct arena *arena, struct strings operands, struct strings *paths) {
    const char *name = NULL;
    *paths = (struct strings){arena_alloc(arena, operands.count * sizeof *paths->items), 0};
    for (size_t i = 0; i < operands.count; i++) {
        if (!name && !strpbrk(operands.items[i], "./") &&
            !g_file_test(operands.items[i], G_FILE_TEST_EXISTS)) {
            name = operands.items[i];
        } else {
            paths->items[paths->count++] = operands.items[i];
        }
    }
    return name;
}

static const struct rule *find_rule(const struct rule_registry *registry, const char *name,
                                    const struct arguments *arguments) {
    const struct active_rules *list = rule_registry_rules(registry);
    if (!name && list->count == 1) return list->members->rule;
    const struct member *member = name ? rule_registry_find(registry, name) : NULL;
    if (member) return member->rule;
    struct nearest nearest = {.word = text_of(name ? name : "")};
    for (size_t i = 0; i < list->count; i++) nearest_offer(&nearest, list->members[i].rule->ir->name);
    if (!nearest.best) nearest.best = list->count ? list->members->rule->ir->name : "";
    command_misused(arguments, "name one of the rules, such as `%s`", nearest.best);
    return NULL;
}

static enum status explain_rule(struct pipeline *pipeline, struct job_spec *spec, const struct rule *rule,
                                const struct arguments *arguments) {
    struct strings key = argument_values(arguments, "key");
    size_t parts = rule->ir->key_count;
    if (key.count != parts)
        return command_misused(arguments,
                               "the key of %s has %zu part%s; give --key once for each, in their order",
                               rule->ir->name, parts, plural(parts));
    spec->explainer = explainer_new(rule, key.items, stdout);
    spec->parallelism = 1;
    enum status status = inputs_run(pipeline);
    if (status != STATUS_FAILED)
        explainer_conclude(spec->explainer, pipeline->totals.sources.late, pipeline->totals.sources.rejected);
    if (status == STATUS_SOME_REJECTED) pipeline_summarize(pipeline);
    g_clear_pointer(&spec->explainer, explainer_free);
    return status;
}

static enum status explain(const struct arguments *arguments) {
    struct job_spec *spec = command_spec(arguments, false);
    struct strings paths;
    struct pipeline pipeline;
    const char *name = take_name(spec->arena, arguments->operands, &paths);
    if (!inputs_read(spec, arguments, paths)) return STATUS_USAGE;
    const struct rule *rule =
        inputs_load(&pipeline, spec) ? find_rule(pipeline.shared.registry, name, arguments) : NULL;
    enum status status = rule ? explain_rule(&pipeline, spec, rule, arguments) : STATUS_USAGE;
    pipeline_fini(&pipeline);
    return status;
}

static const struct flag flags[] = {
    {"key", 'k', "VALUE", "once for each part of the rule's key"}, INPUT_FLAGS, {0}};

const struct command explain_command = {
    "explain", "[RULE] [RULES...] --key VALUE... (--input FILE... | -c weir.yaml --from TIME)",
    "Show what a rule made of one key's events, and why it did not fire", flags, explain};
