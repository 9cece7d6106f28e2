/* Prepares the process, and picks the command. */
#include <malloc.h>
#include <sys/resource.h>

#include "base/report/log.h"
#include "cep/cli/flags/command.h"
#include "cep/release/version.h"

static const struct command *const commands[] = {
    &run_command,   &status_command, &rules_command,   &sinks_command, &submit_command, &replay_command,
    &check_command, &test_command,   &explain_command, &state_command, &plan_command,   &demo_command};

static void print_usage(FILE *file) {
    fputs("weir finds patterns in streams of events, and sends alerts.\n\nusage: weir COMMAND [options]\n\n",
          file);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(file, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`weir COMMAND --help` lists a command's options, and `weir --version` prints the version.\n"
          "Exit status: 0 done, 1 failed, 2 bad usage or bad rules, 3 done but something needs a look.\n",
          file);
}

/* Channels need descriptors by the square of the parallelism. Batches are allocated by one thread and freed
 * by another, and with malloc's defaults each would be returned to the kernel. */
static void tune_process(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_USAGE;
    }
    struct nearest nearest = {.word = text_of(argv[1])};
    if (text_is(nearest.word, "--help") || text_is(nearest.word, "-h") || text_is(nearest.word, "help")) {
        print_usage(stdout);
        return STATUS_DONE;
    }
    if (text_is(nearest.word, "--version") || text_is(nearest.word, "version")) {
        printf("weir %s\n", WEIR_VERSION);
        return STATUS_DONE;
    }
    tune_process();
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_is(nearest.word, commands[i]->name)) return command_main(commands[i], argc - 1, argv + 1);
        nearest_offer(&nearest, commands[i]->name);
    }
    log_write(&(struct log){.file = stderr}, LOG_ERROR, "weir: unknown command `%s`; try `weir %s`", argv[1],
              nearest.best ? nearest.best : "--help");
    return STATUS_USAGE;
}
