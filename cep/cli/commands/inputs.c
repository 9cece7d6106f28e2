#include "cep/cli/commands/inputs.h"

#include <glib.h>
#include <sys/stat.h>

#include "cep/config/config.h"
#include "cep/yaml/yaml.h"

/* [STREAM=]FILE. A file that exists under the whole name, such as day=5/a.json, has no stream in it. */
static void add_input(struct job_spec *spec, const char *input) {
    const char *equals = strchr(input, '='), *slash = strrchr(input, '/');
    if (equals && equals > input && !g_file_test(input, G_FILE_TEST_EXISTS)) {
        spec_add_file(spec, spec_stream(spec, arena_copy(spec->arena, input, (size_t)(equals - input))),
                      equals + 1);
        return;
    }
    const char *base = strcmp(input, "-") == 0 ? "stdin" : slash ? slash + 1 : input;
    spec_add_file(spec, spec_stream(spec, arena_copy(spec->arena, base, strcspn(base, "."))), input);
}

static const char **time_field_of(struct stream *stream) {
    return &stream->time_field;
}

static const char **tiebreak_of(struct stream *stream) {
    return &stream->tiebreak;
}

/* [STREAM=]FIELD. One for a stream wins over one for all. */
static bool set_fields(struct job_spec *spec, const struct arguments *arguments, const char *flag,
                       const char **(*field_of)(struct stream *stream), struct error *err) {
    struct strings choices = argument_values(arguments, flag);
    const char *for_all = NULL;
    for (size_t i = 0; i < choices.count; i++) {
        const char *choice = choices.items[i], *equals = strchr(choice, '=');
        if (!equals) {
            for_all = choice;
            continue;
        }
        struct stream *stream =
            spec_find_stream(spec, arena_copy(spec->arena, choice, (size_t)(equals - choice)));
        if (!stream) return error_set(err, "--%s %s names no stream of --input", flag, choice);
        *field_of(stream) = equals + 1;
    }
    for (size_t i = 0; i < spec->stream_count; i++) {
        if (!*field_of(spec->streams[i])) *field_of(spec->streams[i]) = for_all;
    }
    return true;
}

static bool read_format(struct job_spec *spec, const struct arguments *arguments, struct stream *model,
                        struct error *err) {
    const char *format = argument_value(arguments, "format"), *parse = argument_value(arguments, "parse");
    size_t offset = 0;
    if (format && !(model->format = format_named(text_of(format)))) {
        const char *names[FORMATS_MAX] = {0};
        for (size_t i = 0; named_formats[i]; i++) names[i] = named_formats[i]->names[0];
        return error_set(err, "--format takes %s", words_join(spec->arena, names, " or "));
    }
    if (parse && model->format && model->format != &text_format)
        return error_set(err, "--parse applies only to --format text");
    if (!parse && model->format == &text_format)
        return error_set(err,
                         "text needs --parse, to find its time: --parse '^(?<time>\\S+) (?<message>.*)'");
    if (parse && !(model->parse = regex_compile(spec->arena, text_of(parse), text_of(""), &offset, err)))
        return error_wrap(err, "--parse, at character %zu", offset + 1);
    return true;
}

static bool read_time(struct job_spec *spec, const struct arguments *arguments, struct stream *model,
                      struct error *err) {
    const char *format = argument_value(arguments, "time-format"),
               *zone = argument_value(arguments, "timezone"),
               *lateness = argument_value(arguments, "lateness");
    if (format && !time_style_set_format(&model->time_style, format, err)) return false;
    if (zone && !time_style_set_zone(&model->time_style, spec->arena, zone, err)) return false;
    if (lateness &&
        !duration_parse(text_of(strcmp(lateness, "0") ? lateness : "0s"), &model->policy.lateness))
        return error_set(err, "--lateness takes a duration such as 500ms, 2s or 1m");
    return true;
}

static bool read_inputs(struct job_spec *spec, const struct arguments *arguments, struct error *err) {
    struct strings inputs = argument_values(arguments, "input");
    struct stream model = {.policy = {TIME_MAX, TIME_MAX, false, TIME_MAX}};
    size_t standard = 0;
    if (!inputs.count)
        return error_set(err, "name the events with --input FILE, or --input - for standard input");
    if (!read_format(spec, arguments, &model, err) || !read_time(spec, arguments, &model, err)) return false;
    for (size_t i = 0; i < inputs.count; i++) {
        add_input(spec, inputs.items[i]);
        standard += strcmp(spec->files[i].path, "-") == 0;
    }
    if (standard > 1) return error_set(err, "standard input can be read only once");
    for (size_t i = 0; i < spec->stream_count; i++) {
        model.name = spec->streams[i]->name;
        model.index = spec->streams[i]->index;
        *spec->streams[i] = model;
    }
    return set_fields(spec, arguments, "time", time_field_of, err) &&
           set_fields(spec, arguments, "tiebreak", tiebreak_of, err);
}

static bool read_tables(struct job_spec *spec, struct strings tables, struct error *err) {
    for (size_t i = 0; i < tables.count; i++) {
        const char *equals = strchr(tables.items[i], '=');
        if (!equals) return error_set(err, "--table takes NAME=FILE");
        spec_add_table(spec, (struct table_spec){.name = arena_copy(spec->arena, tables.items[i],
                                                                    (size_t)(equals - tables.items[i])),
                                                 .file = equals + 1});
    }
    return true;
}

/* It takes what the service would read, and none of what it would write. */
static bool read_config(struct job_spec *spec, const struct arguments *arguments, const char *path) {
    static const char *const for_files[] = {"input",       "format",   "parse",    "time",
                                            "time-format", "timezone", "tiebreak", "lateness"};
    struct diagnostics diagnostics = {0};
    for (size_t i = 0; i < COUNT_OF(for_files); i++) {
        if (argument_value(arguments, for_files[i]))
            diagnose_plain(&diagnostics, "--%s does not go with -c, whose sources have their own settings",
                           for_files[i]);
    }
    spec->live = true;
    config_load(spec, path, &diagnostics);
    spec->live = false;
    spec->history_bytes = 0;
    spec->control_topic = spec->reply_topic = spec->state = spec->dead_letter_topic = spec->dead_letter_file =
        NULL;
    spec->checkpoint_interval = 0;
    spec->sinks = NULL;
    spec->sink_count = 0;
    if (spec->topic_count && spec->to == TIME_MAX && !spec->drain) spec->to = clock_wall(clock_system());
    return command_show(&diagnostics);
}

/* A time with no year is taken to lie in the year up to the last change of its stream's files. */
static void date_streams(struct job_spec *spec) {
    for (size_t i = 0; i < spec->file_count; i++) {
        struct time_style *style = &spec->streams[spec->files[i].stream->index]->time_style;
        struct stat status;
        if (!stat(spec->files[i].path, &status) && S_ISREG(status.st_mode))
            style->written_by = time_max(style->written_by, status.st_mtime * SECOND);
    }
}

bool inputs_read(struct job_spec *spec, const struct arguments *arguments, struct strings rules) {
    const char *config = argument_value(arguments, "config");
    event_time now = clock_wall(clock_system());
    struct error err;
    spec->drain = argument_value(arguments, "drain") != NULL;
    spec->control_file = spec->control_name = argument_value(arguments, "control");
    bool ok = argument_moment(arguments, "from", now, &spec->from, &err) &&
              argument_moment(arguments, "to", now, &spec->to, &err) &&
              (spec->from <= spec->to || error_set(&err, "--from is after --to"));
    ok = ok && (rules.count || config || spec->control_file ||
                error_set(&err, "name the pattern files, or a folder of them"));
    if (ok && config && !read_config(spec, arguments, config)) return false;
    ok = ok && (config || read_inputs(spec, arguments, &err)) &&
         read_tables(spec, argument_values(arguments, "table"), &err);
    if (!ok) command_misused(arguments, "%s", err.message);
    if (rules.count) {
        spec->rule_paths = rules.items;
        spec->rule_path_count = rules.count;
    }
    date_streams(spec);
    return ok;
}

bool inputs_load(struct pipeline *pipeline, const struct job_spec *spec) {
    struct diagnostics diagnostics = {0};
    pipeline_init(pipeline, spec);
    pipeline_load_rules(pipeline, &diagnostics);
    return command_show(&diagnostics);
}

enum status inputs_run(struct pipeline *pipeline) {
    struct error err;
    if (!pipeline_start(pipeline, -1, &err) || !job_finish(pipeline->job, &err)) return command_failed(&err);
    return pipeline_lost_something(pipeline) ? STATUS_SOME_REJECTED : STATUS_DONE;
}
