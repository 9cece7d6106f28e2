/* weir replay */
#include <glib.h>

#include "cep/commands/command.h"
#include "cep/job/pipeline.h"

/* [STREAM=]FILE. A file that exists under the whole name, such as day=5/a.json, has no stream in it. */
static void add_input(struct setup *setup, const char *input) {
    const char *equals = strchr(input, '='), *slash = strrchr(input, '/');
    if (equals && equals > input && !g_file_test(input, G_FILE_TEST_EXISTS)) {
        setup_add_file(setup, setup_stream(setup, arena_copy(setup->arena, input, (size_t)(equals - input))),
                       equals + 1);
        return;
    }
    const char *base = strcmp(input, "-") == 0 ? "stdin" : slash ? slash + 1 : input;
    setup_add_file(setup, setup_stream(setup, arena_copy(setup->arena, base, strcspn(base, "."))), input);
}

/* [STREAM=]FIELD. One for a stream wins over one for all. */
static bool set_time_fields(struct setup *setup, struct strings choices, struct error *err) {
    const char *for_all = NULL;
    for (size_t i = 0; i < choices.count; i++) {
        const char *choice = choices.items[i], *equals = strchr(choice, '=');
        if (!equals) {
            for_all = choice;
            continue;
        }
        struct stream *stream =
            setup_find_stream(setup, arena_copy(setup->arena, choice, (size_t)(equals - choice)));
        if (!stream) return error_set(err, "--time %s names no stream of --input", choice);
        stream->time_field = equals + 1;
    }
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (!setup->streams[i]->time_field) setup->streams[i]->time_field = for_all;
    }
    return true;
}

static bool read_format(struct setup *setup, const struct arguments *arguments, struct stream *model,
                        struct error *err) {
    const char *format = argument_value(arguments, "format"), *parse = argument_value(arguments, "parse");
    size_t offset = 0;
    if (format && !(model->format = format_named(format)))
        return error_set(err, "--format takes json, csv or text");
    if (parse && model->format && model->format != FORMAT_TEXT)
        return error_set(err, "--parse applies only to --format text");
    if (!parse && model->format == FORMAT_TEXT)
        return error_set(err,
                         "text needs --parse, to find its time: --parse '^(?<time>\\S+) (?<message>.*)'");
    if (parse && !(model->parse = regex_compile(setup->arena, text_of(parse), text_of(""), &offset, err)))
        return error_wrap(err, "--parse, at character %zu", offset + 1);
    return true;
}

static bool read_time(struct setup *setup, const struct arguments *arguments, struct stream *model,
                      struct error *err) {
    const char *format = argument_value(arguments, "time-format"),
               *zone = argument_value(arguments, "timezone"),
               *lateness = argument_value(arguments, "lateness");
    if (format && !time_style_set_format(&model->time_style, format, err)) return false;
    if (zone && !time_style_set_zone(&model->time_style, setup->arena, zone, err)) return false;
    if (lateness &&
        !duration_parse(text_of(strcmp(lateness, "0") ? lateness : "0s"), &model->policy.lateness))
        return error_set(err, "--lateness takes a duration such as 500ms, 2s or 1m");
    return true;
}

static bool read_inputs(struct setup *setup, const struct arguments *arguments, struct error *err) {
    struct strings inputs = argument_values(arguments, "input");
    struct stream model = {.policy = {TIME_MAX, TIME_MAX, false}};
    size_t standard = 0;
    if (!inputs.count)
        return error_set(err, "name the events with --input FILE, or --input - for standard input");
    if (!read_format(setup, arguments, &model, err) || !read_time(setup, arguments, &model, err))
        return false;
    for (size_t i = 0; i < inputs.count; i++) {
        add_input(setup, inputs.items[i]);
        standard += strcmp(setup->files[i].path, "-") == 0;
    }
    if (standard > 1) return error_set(err, "standard input can be read only once");
    for (size_t i = 0; i < setup->stream_count; i++) {
        model.name = setup->streams[i]->name;
        model.index = setup->streams[i]->index;
        *setup->streams[i] = model;
    }
    return set_time_fields(setup, argument_values(arguments, "time"), err);
}

static bool read_tables(struct setup *setup, struct strings tables, struct error *err) {
    for (size_t i = 0; i < tables.count; i++) {
        const char *equals = strchr(tables.items[i], '=');
        if (!equals) return error_set(err, "--table takes NAME=FILE");
        setup_add_table(setup, (struct table_setup){.name = arena_copy(setup->arena, tables.items[i],
                                                                       (size_t)(equals - tables.items[i])),
                                                    .file = equals + 1});
    }
    return true;
}

static enum status run_pipeline(struct pipeline *pipeline) {
    struct error err;
    if (!pipeline_start(pipeline, -1, &err) || !pipeline_finish(pipeline, &err)) return command_failed(&err);
    pipeline_summarize(pipeline);
    return pipeline->tally.intake.rejected || pipeline->tally.intake.late || pipeline->coordinator.rejected
               ? STATUS_SOME_REJECTED
               : STATUS_DONE;
}

static enum status replay_with(struct setup *setup, const struct arguments *arguments) {
    struct error err;
    setup->rule_paths = arguments->operands.items;
    setup->rule_path_count = arguments->operands.count;
    setup->control_file = argument_value(arguments, "control");
    if (!arguments->operands.count && !setup->control_file)
        return command_misused(arguments, "name the pattern files, or a folder of them");
    if (!read_inputs(setup, arguments, &err) ||
        !read_tables(setup, argument_values(arguments, "table"), &err) ||
        !argument_parallelism(arguments, &setup->parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    setup->drain = argument_value(arguments, "drain") != NULL;
    setup_choose_display(setup, argument_value(arguments, "json") != NULL);
    setup_add_sink(setup, "stdout", NULL);

    struct diagnostics diagnostics = {0};
    struct pipeline pipeline;
    pipeline_init(&pipeline, setup);
    pipeline_load_rules(&pipeline, &diagnostics);
    enum status status = command_show(&diagnostics) ? run_pipeline(&pipeline) : STATUS_USAGE;
    pipeline_fini(&pipeline);
    return status;
}

static enum status replay(const struct arguments *arguments) {
    struct setup setup;
    setup_init(&setup, false);
    enum status status = replay_with(&setup, arguments);
    setup_fini(&setup);
    return status;
}

static const struct flag flags[] = {
    {"input", 'i', "[STREAM=]FILE", "events; may repeat; - is standard input"},
    {"format", 0, "json|csv|text", "default: by the file's extension"},
    {"parse", 0, "REGEX", "for text: its named groups become fields"},
    {"time", 0, "[STREAM=]FIELD", "default: @timestamp, timestamp, time or ts"},
    {"time-format", 0, "FORMAT", "as strptime, with %f for a fraction"},
    {"timezone", 0, "ZONE", "for times that name none; default: UTC"},
    {"lateness", 0, "DURATION", "how far out of order events may be; default: any"},
    {"control", 0, "FILE", "updates, one JSON object a line, such as a run's history"},
    {"table", 0, "NAME=FILE", "a table's rows, as CSV or JSON Lines; may repeat"},
    {"drain", 0, NULL, "at the end, let every deadline pass"},
    {"parallelism", 'p', "N", "matching tasks; default: the cores, up to 8"},
    {"json", 0, NULL, "print JSON on a terminal too"},
    {0},
};

const struct command replay_command = {"replay", "RULES... --input [STREAM=]FILE... [options]",
                                       "Run rules over files, and print the alerts in order of time", flags,
                                       replay};
