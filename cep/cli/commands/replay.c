/* weir replay */
#include <glib.h>
#include <inttypes.h>

#include "cep/cli/commands/inputs.h"

struct rule_counts {
    guint alerts, added, removed;
};

static struct rule_counts *counts_of(GTree *counts, const char *rule) {
    struct rule_counts *found = g_tree_lookup(counts, rule);
    if (!found) g_tree_insert(counts, g_strdup(rule), found = g_malloc0(sizeof *found));
    return found;
}

static bool has_run(enum status status) {
    return status == STATUS_DONE || status == STATUS_SOME_REJECTED;
}

/* For --against, two alerts are the same if their incident, kind and time are, whatever their words and
 * events. */
struct balance {
    int surplus; /* How many more of them the new rules raise than the old. */
    char rule[];
};

struct run {
    GTree *counts;
    bool is_old;
    GHashTable *balances; /* NULL unless two runs are compared, which share it. */
    FILE *lines;
    GPtrArray *line_balances;
};

static void note_alert(void *context, const struct sink_record *alert) {
    const struct run *run = context;
    if (!run->is_old) counts_of(run->counts, alert->label)->alerts++;
    if (!run->balances) return;
    char *identity =
        g_strdup_printf("%.*s %d %" PRId64, (int)alert->key.size, alert->key.data, alert->kind, alert->time);
    struct balance *balance = g_hash_table_lookup(run->balances, identity);
    if (balance) {
        g_free(identity);
    } else {
        size_t size = strlen(alert->label) + 1;
        g_hash_table_insert(run->balances, identity, balance = g_malloc0(sizeof *balance + size));
        memcpy(balance->rule, alert->label, size);
    }
    balance->surplus += run->is_old ? -1 : 1;
    g_ptr_array_add(run->line_balances, balance);
}

/* The run with the old rules is silent, unless it has lost something that the comparison then lacks. */
static enum status replay_once(struct job_spec *spec, struct run *run) {
    struct pipeline pipeline;
    spec->on_alert = run->counts ? note_alert : NULL;
    spec->context = run;
    bool is_loaded = inputs_load(&pipeline, spec);
    const struct active_rules *active_rules = rule_registry_rules(pipeline.shared.registry);
    for (size_t i = 0; run->counts && !run->is_old && i < active_rules->count; i++)
        counts_of(run->counts, active_rules->members[i].rule->ir->name);
    enum status status = is_loaded ? inputs_run(&pipeline) : STATUS_USAGE;
    if (!run->is_old && has_run(status)) pipeline_summarize(&pipeline);
    if (run->is_old && status == STATUS_SOME_REJECTED)
        log_write(&(struct log){.file = stderr}, LOG_INFO, "with the old rules: %s",
                  pipeline_counts(&pipeline));
    pipeline_fini(&pipeline);
    return status;
}

/* Prints the alerts that the other run lacks. */
static void print_surplus(const struct run *run) {
    char *line = NULL;
    int sign = run->is_old ? -1 : 1;
    rewind(run->lines);
    for (size_t i = 0, size = 0; getline(&line, &size, run->lines) > 0; i++) {
        struct balance *balance = g_ptr_array_index(run->line_balances, i);
        if (balance->surplus * sign <= 0) continue;
        balance->surplus -= sign;
        printf("%c %s", run->is_old ? '-' : '+', line);
        struct rule_counts *counts = counts_of(run->counts, balance->rule);
        ++*(run->is_old ? &counts->removed : &counts->added);
    }
    free(line);
    fflush(stdout);
}

static enum status compare(struct job_spec *spec, struct strings old_rules, GTree *counts) {
    GHashTable *balances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct run now = {counts, false, balances, tmpfile(), g_ptr_array_new()},
               old = {counts, true, balances, tmpfile(), g_ptr_array_new()};
    struct error err;
    if (!now.lines || !old.lines) error_from_errno(&err, "making a temporary file");
    spec->readable = false;
    spec->output = now.lines;
    enum status status = now.lines && old.lines ? replay_once(spec, &now) : command_failed(&err);
    if (has_run(status)) {
        spec->output = old.lines;
        spec->rule_paths = old_rules.items;
        spec->rule_path_count = old_rules.count;
        spec->log.least = LOG_ERROR;
        enum status old_status = replay_once(spec, &old);
        if (old_status != STATUS_DONE) status = old_status;
    }
    for (struct run **run = (struct run *[]){&old, &now, NULL}; *run; run++) {
        if (has_run(status)) print_surplus(*run);
        if ((*run)->lines) fclose((*run)->lines);
        g_ptr_array_unref((*run)->line_balances);
    }
    g_hash_table_unref(balances);
    return status;
}

static gboolean show_counts(void *rule, void *item, void *compared) {
    const struct rule_counts *counts = item;
    fprintf(stderr, "  %s: %u alert%s", (const char *)rule, counts->alerts, plural(counts->alerts));
    if (compared) fprintf(stderr, ", %u added, %u removed", counts->added, counts->removed);
    fputc('\n', stderr);
    return false;
}

static int by_name(const void *a, const void *b, void *unused) {
    (void)unused;
    return strcmp(a, b);
}

static enum status replay(const struct arguments *arguments) {
    struct job_spec *spec = command_spec(arguments, false);
    struct error err;
    struct strings old_rules = argument_values(arguments, "against");
    if (!inputs_read(spec, arguments, arguments->operands)) return STATUS_USAGE;
    if (!argument_parallelism(arguments, &spec->parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    for (size_t i = 0; i < spec->file_count && old_rules.count; i++) {
        if (!g_file_test(spec->files[i].path, G_FILE_TEST_IS_REGULAR))
            return command_misused(arguments, "--against reads the input twice, so %s must be a regular file",
                                   spec->files[i].path);
    }
    spec_choose_display(spec, argument_value(arguments, "json") != NULL);
    spec->ignores_attributes |= argument_value(arguments, "no-attributes") != NULL;
    spec_add_sink(spec, "stdout", NULL);
    bool by_rule =
        old_rules.count || argument_value(arguments, "config") || argument_value(arguments, "summary");
    GTree *counts = g_tree_new_full(by_name, NULL, g_free, g_free);
    enum status status = old_rules.count
                             ? compare(spec, old_rules, counts)
                             : replay_once(spec, &(struct run){.counts = by_rule ? counts : NULL});
    if (has_run(status)) g_tree_foreach(counts, show_counts, old_rules.count ? counts : NULL);
    g_tree_unref(counts);
    return status;
}

static const struct flag flags[] = {
    INPUT_FLAGS,
    {"against", 0, "OLD_RULES", "print only the alerts that are added (+) and removed (-); may repeat"},
    {"summary", 0, NULL, "end with the alerts of each rule, as -c and --against do"},
    {"parallelism", 'p', "N", "matching tasks; default: the cores, up to 8"},
    {"no-attributes", 0, NULL, "plan without the operators' attributes"},
    {"json", 0, NULL, "print JSON on a terminal too"},
    {0},
};

const struct command replay_command = {
    "replay", "[RULES...] (--input [STREAM=]FILE... | -c weir.yaml --from TIME) [options]",
    "Run rules over files or a range of topics, and print the alerts in order of time", flags, replay};
