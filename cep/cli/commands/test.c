/* weir test */
#include <glob.h>
#include <inttypes.h>

#include "cep/cli/commands/inputs.h"
#include "cep/cli/output/show.h"
#include "cep/cli/testing/case.h"

struct progress {
    unsigned run, failed;
};

/* With a misspelt stream, a test that wants no alert would pass and show nothing. */
static void check_streams(const struct job_spec *spec, const struct rule_registry *registry,
                          GPtrArray *differences) {
    for (size_t i = 0; i < spec->stream_count; i++) {
        bool is_read = false;
        for (const struct update *update = rule_registry_pending_after(registry, 0); update;
             update = update_next(update)) {
            const struct active_rules *active_rules = update->active_rules;
            for (size_t j = 0; active_rules && j < active_rules->count; j++)
                is_read |= rule_reads(active_rules->members[j].rule, spec->stream_names[i]);
        }
        if (!is_read)
            g_ptr_array_add(differences,
                            g_strdup_printf("no rule reads the stream `%s`", spec->stream_names[i]));
    }
}

/* Late events are what a test with a lateness is about, so they are no loss. Returns the status without them.
 */
static enum status excuse_late_events(const struct test_case *test, struct pipeline *pipeline,
                                      GPtrArray *differences) {
    uint64_t unplaced = pipeline->totals.unplaced;
    if (unplaced != test->unplaced)
        g_ptr_array_add(differences,
                        g_strdup_printf("unplaced events: %" PRIu64 ", and the test expects %" PRIu64,
                                        unplaced, test->unplaced));
    pipeline->totals.sources.late = 0;
    pipeline->totals.unplaced = 0;
    return pipeline_lost_something(pipeline) ? STATUS_SOME_REJECTED : STATUS_DONE;
}

static void run_case(struct test_case *test, GPtrArray *differences) {
    struct pipeline pipeline;
    FILE *alerts = test->spec.output = tmpfile();
    INVARIANT(alerts);
    enum status status = inputs_load(&pipeline, &test->spec) ? inputs_run(&pipeline) : STATUS_USAGE;
    if (test->has_lateness && (status == STATUS_DONE || status == STATUS_SOME_REJECTED))
        status = excuse_late_events(test, &pipeline, differences);
    if (status == STATUS_DONE) check_streams(&test->spec, pipeline.shared.registry, differences);
    pipeline_fini(&pipeline);
    rewind(alerts);
    if (status == STATUS_DONE) test_case_judge(test, alerts, differences);
    if (status != STATUS_DONE)
        g_ptr_array_add(differences,
                        g_strdup("the rules, an update or an event could not be used; see standard error"));
    fclose(alerts);
}

static void report(struct progress *progress, const char *path, const char *name,
                   const GPtrArray *differences) {
    char *title =
        g_strdelimit(g_strconcat(path, ": ", name, NULL), "#", ' '); /* In TAP, # would start a directive. */
    progress->failed += differences->len > 0;
    show_line("%s %u - %s", differences->len ? "not ok" : "ok", ++progress->run, title);
    for (guint i = 0; i < differences->len; i++)
        show_line("#   %s", (const char *)g_ptr_array_index(differences, i));
    fflush(stdout);
    g_free(title);
}

static bool run_file(struct arena *arena, const char *path, struct progress *progress) {
    struct diagnostics diagnostics = {0};
    struct setting file = {0}, item;
    if (yaml_load(arena, path, &diagnostics, &file)) setting_allow(file, WORDS("rules", "tables", "tests"));
    if (!diagnostics.errors && (!setting_get(file, "rules").node || !setting_get(file, "tests").node))
        diagnose_plain(&diagnostics, "%s needs `rules` and `tests`", path);
    for (void *cursor = NULL;
         !diagnostics.errors && setting_next_item(setting_get(file, "tests"), &cursor, &item);) {
        struct test_case test;
        GPtrArray *differences = g_ptr_array_new_with_free_func(g_free);
        test_case_read(&test, file, item);
        if (!diagnostics.errors) run_case(&test, differences);
        if (!diagnostics.errors) report(progress, path, test.name, differences);
        test_case_fini(&test);
        g_ptr_array_unref(differences);
    }
    return command_show(&diagnostics);
}

static enum status test(const struct arguments *arguments) {
    struct progress progress = {0};
    bool ok = true;
    for (size_t i = 0; i < arguments->operands.count; i++) {
        const char *path = arguments->operands.items[i];
        char *pattern = g_build_filename(path, "*.test.yaml", NULL);
        glob_t found = {0};
        if (!g_file_test(path, G_FILE_TEST_IS_DIR)) ok &= run_file(arguments->arena, path, &progress);
        glob(pattern, 0, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            ok &= run_file(arguments->arena, found.gl_pathv[j], &progress);
        globfree(&found);
        g_free(pattern);
    }
    if (ok && !progress.run)
        return command_misused(arguments,
                               "found no test; name test files, or folders with files named *.test.yaml");
    printf(ok ? "1..%u\n" : "Bail out! a test file has a mistake, after %u tests\n", progress.run);
    return !ok ? STATUS_USAGE : progress.failed ? STATUS_FAILED : STATUS_DONE;
}

static const struct flag flags[] = {{0}};

const struct command test_command = {"test", "TESTS...", "Run unit tests of rules, and print TAP", flags,
                                     test};
