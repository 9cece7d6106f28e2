#include "cep/cli/flags/command.h"

#include <getopt.h>
#include <glib.h>

#include "base/value/timestamp.h"
#include "cep/spec/job_spec.h"
#include "streams/graph/graph.h"

enum { FIRST_LONG_FLAG = 256 };

static void print_help(const struct command *command) {
    printf("usage: weir %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        char letter[] = {'-', flag->letter, ',', '\0'};
        int width =
            printf("  %-3s --%s %s", flag->letter ? letter : "", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", width < 31 ? 32 - width : 1, "", flag->help);
    }
}

static void add_string(struct arena *arena, struct strings *strings, const char *string) {
    strings->items = arena_extend(arena, strings->items, strings->count, sizeof string);
    strings->items[strings->count++] = string;
}

static enum status report_unknown(const struct arguments *arguments, const char *word) {
    const char *name = word + strspn(word, "-");
    struct nearest nearest = {.word = {name, strcspn(name, "=")}};
    for (const struct flag *flag = arguments->command->flags; flag->name; flag++)
        nearest_offer(&nearest, flag->name);
    if (nearest.best)
        return command_misused(arguments, "unknown option %s; did you mean --%s?", word, nearest.best);
    return command_misused(arguments, "unknown option %s", word);
}

static enum status parse_and_run(const struct command *command, struct arena *arena, int argc, char **argv) {
    size_t count = 0;
    while (command->flags[count].name) count++;
    struct arguments arguments = {command, arena,
                                  .values = arena_alloc(arena, count * sizeof *arguments.values)};
    struct option *options = arena_alloc(arena, (count + 2) * sizeof *options);
    const char *letters = ":h";
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = &command->flags[i];
        options[i] = (struct option){flag->name, flag->value ? required_argument : no_argument, NULL,
                                     flag->letter ? flag->letter : FIRST_LONG_FLAG + (int)i};
        if (flag->letter)
            letters = arena_printf(arena, "%s%c%s", letters, flag->letter, flag->value ? ":" : "");
    }
    options[count] = (struct option){"help", no_argument, NULL, 'h'};

    for (int found; (found = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (found == '?')
            return report_unknown(&arguments, optopt && optopt < FIRST_LONG_FLAG
                                                  ? arena_printf(arena, "-%c", optopt)
                                                  : argv[optind - 1]);
        if (found == ':') return command_misused(&arguments, "%s needs a value", argv[optind - 1]);
        if (found == 'h') {
            print_help(command);
            return STATUS_DONE;
        }
        size_t index = 0;
        while (options[index].val != found) index++;
        add_string(arena, &arguments.values[index], optarg ? optarg : "");
    }
    while (optind < argc) add_string(arena, &arguments.operands, argv[optind++]);
    return command->run(&arguments);
}

enum status command_main(const struct command *command, int argc, char **argv) {
    struct arena *arena = arena_new();
    enum status status = parse_and_run(command, arena, argc, argv);
    arena_free(arena);
    return status;
}

static void release_spec(void *spec) {
    job_spec_fini(spec);
}

struct job_spec *command_spec(const struct arguments *arguments, bool live) {
    struct job_spec *spec = arena_alloc(arguments->arena, sizeof *spec);
    job_spec_init(spec, live);
    arena_own(arguments->arena, spec, release_spec);
    return spec;
}

struct strings argument_values(const struct arguments *arguments, const char *flag) {
    size_t index = 0;
    while (strcmp(arguments->command->flags[index].name, flag) != 0) index++;
    return arguments->values[index];
}

const char *argument_value(const struct arguments *arguments, const char *flag) {
    struct strings values = argument_values(arguments, flag);
    return values.count ? values.items[values.count - 1] : NULL;
}

bool argument_moment(const struct arguments *arguments, const char *flag, event_time now, event_time *time,
                     struct error *err) {
    const char *text = argument_value(arguments, flag);
    event_time ago = 0;
    if (!text) return true;
    if (strcmp(text, "now") == 0 || (*text == '-' && duration_parse(text_of(text + 1), &ago))) {
        *time = now - ago;
        return true;
    }
    return timestamp_read(value_of_text(VALUE_STRING, text_of(text)), time) ||
           error_set(err, "--%s takes a time such as 2026-01-05T10:00:00Z, or -24h for so long ago", flag);
}

bool argument_parallelism(const struct arguments *arguments, uint32_t *parallelism, struct error *err) {
    const char *text = argument_value(arguments, "parallelism");
    guint64 number = *parallelism;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, PARALLELISM_MAX, &number, NULL))
        return error_set(err, "--parallelism takes a whole number from 1 to %d", PARALLELISM_MAX);
    *parallelism = (uint32_t)number;
    return true;
}

enum status command_misused(const struct arguments *arguments, const char *format, ...) {
    struct buffer message = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&message, format, values);
    va_end(values);
    log_write(&(struct log){.file = stderr}, LOG_ERROR, "weir: %s", buffer_string(&message));
    fprintf(stderr, "usage: weir %s %s\n", arguments->command->name, arguments->command->usage);
    buffer_fini(&message);
    return STATUS_USAGE;
}

enum status command_failed(const struct error *err) {
    log_write(&(struct log){.file = stderr}, LOG_ERROR, "weir: %s", err->message);
    return STATUS_FAILED;
}

bool command_show(struct diagnostics *diagnostics) {
    return log_diagnostics(&(struct log){.file = stderr}, diagnostics);
}

enum status command_log_failure(const struct log *log, const struct error *err) {
    if (!log_is_json(log)) return command_failed(err);
    log_write(log, LOG_ERROR, "%s", err->message);
    return STATUS_FAILED;
}
