#include "cep/config/config.h"

#include "cep/config/sections.h"
#include "streams/graph/graph.h"

static void read_rules(struct setup *setup, struct setting rules) {
    struct setting item;
    for (void *cursor = NULL; setting_next_item(rules, &cursor, &item);)
        setup_add_rule_path(setup, setting_path(item));
    if (!rules.node && !setup->control_topic)
        setting_fail(rules, "the config names no rules\nadd rules: [rules/]");
}

static void read_control(struct setup *setup, struct setting control) {
    setting_allow(control, WORDS("topic", "replies", "history"));
    struct setting replies = setting_get(control, "replies");
    setup->control_topic = read_topic(setting_get(control, "topic"), &setup->kafka);
    setup->reply_topic = read_topic(replies, &setup->kafka);
    setup->keeps_history = setting_bool(setting_get(control, "history"), true) && setup->state;
    if (setup->reply_topic && setup->control_topic && strcmp(setup->reply_topic, setup->control_topic) == 0) {
        setting_fail(replies, "replies would be read as updates\ngive them a topic of their own");
    }
}

static void read_table(struct setup *setup, struct setting setting) {
    setting_allow(setting, WORDS("file", "topic"));
    struct setting file = setting_get(setting, "file"), topic = setting_get(setting, "topic");
    struct table_setup table = {setting.name, setting_path(file), read_topic(topic, &setup->kafka)};
    if (!file.node == !topic.node)
        setting_fail(setting_key(setting), "a table needs either `file` or `topic`\nwrite %s: {file: %s.csv}",
                     setting.name, setting.name);
    bool taken = table.topic && setup->control_topic && strcmp(table.topic, setup->control_topic) == 0;
    for (size_t i = 0; table.topic && i < setup->table_count; i++)
        taken |= setup->tables[i].topic && strcmp(table.topic, setup->tables[i].topic) == 0;
    if (taken) setting_fail(topic, "a table needs a topic of its own");
    setup_add_table(setup, table);
}

static void read_state(struct setup *setup, struct setting root) {
    struct setting checkpoint = setting_get(root, "checkpoint"),
                   interval = setting_get(checkpoint, "interval");
    setup->state = setting_path(setting_get(root, "state"));
    if (setting_is_scalar(checkpoint)) {
        if (!setting_bool(checkpoint, true)) return;
    } else {
        setting_allow(checkpoint, WORDS("interval"));
    }
    setup->checkpoint_interval = setting_duration(interval, NULL, 10 * SECOND);
    if (!setup->checkpoint_interval)
        setting_fail(interval, "the interval must be above zero\nto do without, write `checkpoint: false`");
    if (!setup->state) setup->state = yaml_path(root.yaml, "state");
}

static void read_limits(struct limits *limits, struct setting setting) {
    setting_allow(setting, WORDS("partial_matches", "state", "undelivered"));
    limits->partial_matches =
        setting_number(setting_get(setting, "partial_matches"), 1, 10000000, limits->partial_matches);
    limits->state_bytes = setting_size(setting_get(setting, "state"), limits->state_bytes);
    limits->undelivered_bytes = setting_size(setting_get(setting, "undelivered"), limits->undelivered_bytes);
}

static void read_dead_letters(struct setup *setup, struct setting setting) {
    struct setting topic = setting_get(setting, "topic");
    setting_allow(setting, WORDS("topic", "file"));
    setup->dead_letter_topic = read_topic(topic, &setup->kafka);
    setup->dead_letter_file = setting_path(setting_get(setting, "file"));
    if (setup->dead_letter_topic && setup->dead_letter_file)
        setting_fail(setting_key(setting), "dead letters go either to a `topic` or to a `file`");
    if (setup->dead_letter_topic && find_topic(setup, setup->dead_letter_topic))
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

bool read_config(struct setup *setup, struct setting root) {
    const struct diagnostics *diagnostics = root.yaml->diagnostics;
    struct setting pair;
    setting_allow(root, WORDS("rules", "kafka", "sources", "sinks", "parallelism", "state", "checkpoint",
                              "http", "control", "tables", "limits", "dead_letters", "log", "cluster",
                              "operator_attributes"));
    setup->config_has_table = has_table;
    setup->config_path = arena_printf(setup->arena, "%s", root.yaml->home);
    read_state(setup, root);
    read_http(setup, setting_get(root, "http"));
    setup->log.as_json = setting_choice(setting_get(root, "log"), WORDS("text", "json"), 0);
    setup->ignores_attributes = !setting_bool(setting_get(root, "operator_attributes"), true);
    setup->parallelism =
        (uint32_t)setting_number(setting_get(root, "parallelism"), 1, PARALLELISM_MAX, setup->parallelism);
    setup->kafka = read_properties(setting_get(root, "kafka"), setup->kafka);
    struct setting sources = setting_get(root, "sources");
    for (void *cursor = NULL; setting_next_pair(sources, &cursor, &pair);) read_source(setup, pair);
    if (!setup->stream_count && !diagnostics->errors)
        setting_fail(sources, "the config has no sources\nadd sources: {events: {topic: NAME}}");
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "sinks"), &cursor, &pair);)
        read_sink(setup, pair);
    if (!setup->sink_count) setup_add_sink(setup, "stdout", NULL);
    read_limits(&setup->limits, setting_get(root, "limits"));
    read_dead_letters(setup, setting_get(root, "dead_letters"));
    read_control(setup, setting_get(root, "control"));
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "tables"), &cursor, &pair);)
        read_table(setup, pair);
    read_cluster(setup, root);
    check_patterns(setup, root);
    read_rules(setup, setting_get(root, "rules"));
    return !diagnostics->errors;
}

bool config_load(struct setup *setup, const char *path, struct diagnostics *diagnostics) {
    struct setting root;
    return yaml_load(setup->arena, path, diagnostics, &root) && read_config(setup, root);
}
