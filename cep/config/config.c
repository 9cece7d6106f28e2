#include "cep/config/config.h"

#include "cep/config/sections.h"
#include "streams/graph/graph.h"

static void read_rules(struct job_spec *spec, struct setting rules) {
    struct setting item;
    for (void *cursor = NULL; setting_next_item(rules, &cursor, &item);)
        spec_add_rule_path(spec, setting_path(item));
    if (!rules.node && !spec->control_topic)
        setting_fail(rules, "the config names no rules\nadd rules: [rules/]");
}

static size_t read_history(struct setting history) {
    const size_t usual = 64 << 20;
    const char *text = setting_is_scalar(history) ? setting_string(history) : NULL;
    if (text && g_ascii_isdigit(*text)) return setting_size(history, usual);
    return setting_bool(history, true) ? usual : 0;
}

static void read_control(struct job_spec *spec, struct setting control) {
    setting_allow(control, WORDS("topic", "replies", "history"));
    struct setting replies = setting_get(control, "replies");
    spec->control_topic = read_topic(setting_get(control, "topic"), &spec->kafka);
    spec->reply_topic = read_topic(replies, &spec->kafka);
    size_t history_bytes = read_history(setting_get(control, "history"));
    spec->history_bytes = spec->state ? history_bytes : 0;
    if (spec->reply_topic && spec->control_topic && strcmp(spec->reply_topic, spec->control_topic) == 0) {
        setting_fail(replies, "replies would be read as updates\ngive them a topic of their own");
    }
}

static void read_table(struct job_spec *spec, struct setting setting) {
    setting_allow(setting, WORDS("file", "topic"));
    struct setting file = setting_get(setting, "file"), topic = setting_get(setting, "topic");
    struct table_spec table = {setting.name, setting_path(file), read_topic(topic, &spec->kafka)};
    if (!file.node == !topic.node)
        setting_fail(setting_key(setting), "a table needs either `file` or `topic`\nwrite %s: {file: %s.csv}",
                     setting.name, setting.name);
    bool taken = table.topic && spec->control_topic && strcmp(table.topic, spec->control_topic) == 0;
    for (size_t i = 0; table.topic && i < spec->table_count; i++)
        taken |= spec->tables[i].topic && strcmp(table.topic, spec->tables[i].topic) == 0;
    if (taken) setting_fail(topic, "a table needs a topic of its own");
    spec_add_table(spec, table);
}

static void read_state(struct job_spec *spec, struct setting root) {
    struct setting checkpoint = setting_get(root, "checkpoint"),
                   interval = setting_get(checkpoint, "interval");
    spec->state = setting_path(setting_get(root, "state"));
    if (setting_is_scalar(checkpoint)) {
        if (!setting_bool(checkpoint, true)) return;
    } else {
        setting_allow(checkpoint, WORDS("interval"));
    }
    spec->checkpoint_interval = setting_duration(interval, NULL, 10 * SECOND);
    if (!spec->checkpoint_interval)
        setting_fail(interval, "the interval must be above zero\nto do without, write `checkpoint: false`");
    if (!spec->state) spec->state = yaml_path(root.yaml, "state");
}

static struct disk_limit read_disk_limit(struct setting setting) {
    const char *text = setting_string(setting);
    if (!text || !g_str_has_suffix(text, "%")) return (struct disk_limit){.bytes = setting_size(setting, 0)};
    g_autofree char *digits = g_strchomp(g_strndup(text, strlen(text) - 1));
    guint64 percent = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 1, 100, &percent, NULL))
        setting_fail(setting,
                     "`disk` takes a size, or a whole percentage from 1 to 100\nwrite 50GiB or 95%%");
    return (struct disk_limit){.percent = (unsigned)percent};
}

static void read_limits(struct limits *limits, struct setting setting) {
    setting_allow(setting, WORDS("partial_matches", "work", "state", "undelivered", "disk"));
    limits->disk = read_disk_limit(setting_get(setting, "disk"));
    limits->partial_matches =
        setting_number(setting_get(setting, "partial_matches"), 1, 10000000, limits->partial_matches);
    limits->work = setting_number(setting_get(setting, "work"), 1, 10000000, limits->work);
    limits->state_bytes = setting_size(setting_get(setting, "state"), limits->state_bytes);
    limits->undelivered_bytes = setting_size(setting_get(setting, "undelivered"), limits->undelivered_bytes);
}

/* With no checkpoints the log ends with the process, so it serves only the API. */
static void read_alerts(struct job_spec *spec, struct setting setting) {
    setting_allow(setting, WORDS("retention"));
    event_time usual = spec->checkpoint_interval ? 30 * DAY : spec_is_watched(spec) ? HOUR : 0;
    spec->alert_retention = setting_duration(setting_get(setting, "retention"), NULL, usual);
}

static void read_dead_letters(struct job_spec *spec, struct setting setting) {
    struct setting topic = setting_get(setting, "topic");
    setting_allow(setting, WORDS("topic", "file"));
    spec->dead_letter_topic = read_topic(topic, &spec->kafka);
    spec->dead_letter_file = setting_path(setting_get(setting, "file"));
    if (spec->dead_letter_topic && spec->dead_letter_file)
        setting_fail(setting_key(setting), "dead letters go either to a `topic` or to a `file`");
    if (spec->dead_letter_topic && find_topic(spec, spec->dead_letter_topic))
        setting_fail(topic, "a source reads this topic, and would reject its own dead letters without end");
}

static bool has_table(const char *path, const char *table) {
    struct diagnostics unheard = {0};
    struct arena *arena = arena_new();
    struct setting root;
    bool is_there =
        yaml_load(arena, path, &unheard, &root) && setting_get(setting_get(root, "tables"), table).node;
    arena_free(arena);
    diagnostics_fini(&unheard);
    return is_there;
}

bool read_config(struct job_spec *spec, struct setting root) {
    const struct diagnostics *diagnostics = root.yaml->diagnostics;
    struct setting pair;
    setting_allow(root, WORDS("rules", "kafka", "sources", "sinks", "parallelism", "state", "checkpoint",
                              "http", "control", "tables", "limits", "dead_letters", "log", "cluster",
                              "alerts", "operator_attributes"));
    spec->config_has_table = has_table;
    spec->config_path = arena_printf(spec->arena, "%s", root.yaml->home);
    read_state(spec, root);
    read_http(spec, setting_get(root, "http"));
    spec->log.as_json = setting_choice(setting_get(root, "log"), WORDS("text", "json"), 0);
    spec->ignores_attributes = !setting_bool(setting_get(root, "operator_attributes"), true);
    spec->parallelism =
        (uint32_t)setting_number(setting_get(root, "parallelism"), 1, PARALLELISM_MAX, spec->parallelism);
    spec->kafka = read_properties(setting_get(root, "kafka"), spec->kafka);
    struct setting sources = setting_get(root, "sources");
    for (void *cursor = NULL; setting_next_pair(sources, &cursor, &pair);) read_source(spec, pair);
    if (!spec->stream_count && !diagnostics->errors)
        setting_fail(sources, "the config has no sources\nadd sources: {events: {topic: NAME}}");
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "sinks"), &cursor, &pair);)
        read_sink(spec, pair);
    if (!spec->sink_count) spec_add_sink(spec, "stdout", NULL);
    read_limits(&spec->limits, setting_get(root, "limits"));
    read_dead_letters(spec, setting_get(root, "dead_letters"));
    read_control(spec, setting_get(root, "control"));
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "tables"), &cursor, &pair);)
        read_table(spec, pair);
    read_cluster(spec, root);
    read_alerts(spec, setting_get(root, "alerts"));
    check_patterns(spec, root);
    read_rules(spec, setting_get(root, "rules"));
    return !diagnostics->errors;
}

bool config_load(struct job_spec *spec, const char *path, struct diagnostics *diagnostics) {
    struct setting root;
    return yaml_load(spec->arena, path, diagnostics, &root) && read_config(spec, root);
}
