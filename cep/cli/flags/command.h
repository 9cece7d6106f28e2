/* What the commands share: their flags, their help, and their exit statuses. */
#ifndef WEIR_CEP_CLI_FLAGS_COMMAND_H
#define WEIR_CEP_CLI_FLAGS_COMMAND_H

#include "base/memory/arena.h"
#include "base/report/diagnostics.h"
#include "base/report/error.h"
#include "base/report/log.h"

enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_SOME_REJECTED,
    STATUS_NEEDS_A_LOOK =
        STATUS_SOME_REJECTED, /* The service has problems, or has not confirmed an update. */
};

struct flag {
    const char *name;
    char letter;       /* Zero if it has no short form. */
    const char *value; /* What the help calls its value; NULL if it takes none. */
    const char *help;
};

struct strings {
    const char **items;
    size_t count;
};

struct arguments {
    const struct command *command;
    struct arena *arena; /* It lasts as long as the command. */
    struct strings operands;
    struct strings *values; /* For each flag, what it was given each time. */
};

struct command {
    const char *name, *usage, *summary;
    const struct flag *flags; /* Ends in one with no name. */
    enum status (*run)(const struct arguments *arguments);
};

extern const struct command run_command, replay_command, check_command, test_command, explain_command,
    state_command, demo_command, status_command, rules_command, sinks_command, plan_command, submit_command;

/* `argv` starts at the command's name. */
enum status command_main(const struct command *command, int argc, char **argv);

/* A spec with the defaults, which lasts as long as the command. */
struct job_spec *command_spec(const struct arguments *arguments, bool live);

struct strings argument_values(const struct arguments *arguments, const char *flag);
/* The last that was given, or NULL. That of a flag with no value is empty. */
const char *argument_value(const struct arguments *arguments, const char *flag);
/* Leaves `parallelism` alone if the flag is absent. */
bool argument_parallelism(const struct arguments *arguments, uint32_t *parallelism, struct error *err);
/* A time, `now`, or so long before that as in -24h. Leaves `time` alone if the flag is absent. */
bool argument_moment(const struct arguments *arguments, const char *flag, event_time now, event_time *time,
                     struct error *err);

/* These write to standard error. */
enum status command_misused(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);
enum status command_failed(const struct error *err);
/* Frees the diagnostics. False if they have an error. */
bool command_show(struct diagnostics *diagnostics);
/* As command_failed(), but as a line of the log if that is JSON. */
enum status command_log_failure(const struct log *log, const struct error *err);

#endif
