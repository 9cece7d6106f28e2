/* weir replay */
#include <glib.h>

#include "cep/cli/commands/inputs.h"

struct rule_counts {
    guint alerts, added, removed;
};

static struct rule_counts *counts_of(GTree *counts, const char *rule) {
    struct rule_counts *found = g_tree_lookup(counts, rule);
    if (!found) g_tree_insert(counts, g_strdup(rule), found = g_malloc0(sizeof *found));
    return found;
}

static void count_alert(void *counts, const char *rule) {
    counts_of(counts, rule)->alerts++;
}

/* The run with the old rules is silent, unless it has lost something that the comparison then lacks. */
static void summarize_old(const struct pipeline *pipeline) {
    struct buffer line = {0};
    pipeline_describe_counts(pipeline, &line);
    log_write(&(struct log){.file = stderr}, LOG_INFO, "with the old rules: %s", buffer_string(&line));
    buffer_fini(&line);
}

static enum status replay_into(struct setup *setup, GTree *counts, bool is_old) {
    struct pipeline pipeline;
    setup->on_alert = counts ? count_alert : NULL;
    setup->context = counts;
    enum status status = inputs_load(&pipeline, setup) ? STATUS_DONE : STATUS_USAGE;
    const struct active_rules *active_rules = rule_registry_rules(pipeline.shared.registry);
    for (size_t i = 0; counts && i < active_rules->count; i++)
        counts_of(counts, active_rules->members[i].rule->ir->name);
    if (status == STATUS_DONE) status = inputs_run(&pipeline);
    if (!is_old && (status == STATUS_DONE || status == STATUS_SOME_REJECTED)) pipeline_summarize(&pipeline);
    if (is_old && status == STATUS_SOME_REJECTED) summarize_old(&pipeline);
    pipeline_fini(&pipeline);
    return status;
}

/* ---- --against. Two alerts are the same if their incident, kind and time are, whatever their words and
 * events. */

static const char *after(const char *line, const char *member) {
    return strstr(line, member) + strlen(member);
}

static char *identity_of(const char *line) {
    const char *time = after(line, "\"time\":\"");
    return g_strdup_printf("%.32s%.5s%.*s", after(line, "\"incident\":\""), after(line, "\"kind\":\""),
                           (int)strcspn(time, "\""), time);
}

/* Adds `step` to the balance of each alert. With a sign, prints those that go past zero by it. */
static void weigh(FILE *alerts, GHashTable *balances, int step, char sign, GTree *counts) {
    char *line = NULL;
    rewind(alerts);
    for (size_t size = 0; getline(&line, &size, alerts) > 0;) {
        char *identity = identity_of(line);
        int balance = GPOINTER_TO_INT(g_hash_table_lookup(balances, identity));
        bool is_surplus = sign && balance * step < 0;
        g_hash_table_insert(balances, identity, GINT_TO_POINTER(balance + (!sign || is_surplus ? step : 0)));
        if (!is_surplus) continue;
        printf("%c %s", sign, line);
        char *rule = (char *)after(line, "\"rule\":\"");
        rule[strcspn(rule, "\"")] = '\0';
        ++*(sign == '+' ? &counts_of(counts, rule)->added : &counts_of(counts, rule)->removed);
    }
    free(line);
}

static enum status compare(struct setup *setup, struct strings old_rules, GTree *counts) {
    FILE *now = tmpfile(), *before = tmpfile();
    struct error err;
    enum status status = now && before
                             ? STATUS_DONE
                             : (error_from_errno(&err, "making a temporary file"), command_failed(&err));
    setup->readable = false;
    setup->output = now;
    if (status == STATUS_DONE) status = replay_into(setup, counts, false);
    if (status == STATUS_DONE || status == STATUS_SOME_REJECTED) {
        setup->output = before;
        setup->rule_paths = old_rules.items;
        setup->rule_path_count = old_rules.count;
        setup->log.least = LOG_ERROR;
        enum status old = replay_into(setup, NULL, true);
        if (old != STATUS_DONE) status = old;
    }
    if (status == STATUS_DONE || status == STATUS_SOME_REJECTED) {
        GHashTable *balances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        weigh(now, balances, 1, 0, counts);
        weigh(before, balances, -1, 0, counts);
        weigh(before, balances, 1, '-', counts);
        weigh(now, balances, -1, '+', counts);
        fflush(stdout);
        g_hash_table_unref(balances);
    }
    if (now) fclose(now);
    if (before) fclose(before);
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
    struct setup *setup = command_setup(arguments, false);
    struct error err;
    struct strings old_rules = argument_values(arguments, "against");
    if (!inputs_read(setup, arguments, arguments->operands)) return STATUS_USAGE;
    if (!argument_parallelism(arguments, &setup->parallelism, &err))
        return command_misused(arguments, "%s", err.message);
    for (size_t i = 0; i < setup->file_count && old_rules.count; i++) {
        if (!g_file_test(setup->files[i].path, G_FILE_TEST_IS_REGULAR))
            return command_misused(arguments, "--against reads the input twice, so %s must be a regular file",
                                   setup->files[i].path);
    }
    setup_choose_display(setup, argument_value(arguments, "json") != NULL);
    setup->ignores_attributes |= argument_value(arguments, "no-attributes") != NULL;
    setup_add_sink(setup, "stdout", NULL);
    bool by_rule =
        old_rules.count || argument_value(arguments, "config") || argument_value(arguments, "summary");
    GTree *counts = g_tree_new_full(by_name, NULL, g_free, g_free);
    enum status status = old_rules.count ? compare(setup, old_rules, counts)
                                         : replay_into(setup, by_rule ? counts : NULL, false);
    if (status == STATUS_DONE || status == STATUS_SOME_REJECTED)
        g_tree_foreach(counts, show_counts, old_rules.count ? counts : NULL);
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
