/* `sinks`: where alerts go, and which of them. */
#include "cep/config/sections.h"
#include "connectors/file/append.h"

static bool read_flag(struct setting setting) {
    return setting_choice(setting, (const char *const[]){"false", "true", NULL}, 0);
}

static void read_globs(struct setting list, struct sink_setup *sink, struct globs *globs) {
    static const char allowed[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-*?[]!";
    struct setting item;
    size_t count = 0;
    for (void *cursor = NULL; setting_next_item(list, &cursor, &item); count++) {
        const char *glob = setting_string(item);
        if (!item.node || (glob && (!*glob || *glob == '!' || glob[strspn(glob, allowed)])))
            setting_fail(item, item.span,
                         "this cannot match a rule's name\nwrite a name, or a glob such as \"auth_*\"; list "
                         "those to leave out under `except`");
        globs->items = arena_extend(list.yaml->arena, globs->items, globs->count, sizeof glob);
        globs->items[globs->count++] = glob;
        sink->globs = arena_extend(list.yaml->arena, sink->globs, sink->glob_count, sizeof *sink->globs);
        sink->globs[sink->glob_count++] = (struct written_glob){glob, list.yaml->source, item.span};
    }
    if (list.node && !count) setting_fail(list, list.name_span, "this list is empty\nremove it");
}

static void read_filter(struct setting sink, struct sink_setup *setup) {
    struct alert_filter *filter = &setup->filter;
    struct setting levels = setting_get(sink, "severity"), least = setting_get(sink, "min_severity"), item;
    unsigned listed = 0;
    for (void *cursor = NULL; setting_next_item(levels, &cursor, &item);)
        listed |= 1U << setting_choice(item, severity_names, 0);
    if (levels.node && !listed) setting_fail(levels, levels.name_span, "this list is empty\nremove it");
    if (levels.node && least.node)
        setting_fail(least, least.name_span, "a sink has either `severity` or `min_severity`");
    filter->severities_left_out = listed ? ~listed : (1U << setting_choice(least, severity_names, 0)) - 1;
    read_globs(setting_get(sink, "rules"), setup, &filter->rules);
    read_globs(setting_get(sink, "except"), setup, &filter->except);
}

static void read_topic_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    read_properties(setup, setting_get(setting, "kafka"), &sink->kafka);
    sink->topic = read_topic(setting_get(setting, "topic"), &sink->kafka);
    struct setting delivery = setting_get(setting, "delivery");
    sink->exactly_once =
        setting_choice(delivery, (const char *const[]){"at-least-once", "exactly-once", NULL}, 0);
    if (sink->exactly_once && (!setting_get(setting, "topic").node || !setup->checkpoint_interval))
        setting_fail(delivery, delivery.span, "exactly-once delivery needs a topic, and checkpoints");
}

static void read_status_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    read_properties(setup, setting_get(setting, "kafka"), &sink->kafka);
    sink->topic = read_topic(setting_get(setting, "status"), &sink->kafka);
    sink->keeps_status = true;
    sink->tombstones = read_flag(setting_get(setting, "tombstones"));
}

static bool is_same_path(const char *a, const char *b) {
    char *left = g_canonicalize_filename(a, NULL), *right = g_canonicalize_filename(b, NULL);
    bool is_same = strcmp(left, right) == 0;
    g_free(left);
    g_free(right);
    return is_same;
}

static void read_file_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    struct setting file = setting_get(setting, "file");
    const char *path = setting_path(file);
    if (path && (!*path || !strcmp(path, "-")))
        setting_fail(file, file.span, "this is not a file's path\nfor standard output, write `stdout: true`");
    for (size_t i = 0; path && i < setup->file_count; i++) {
        if (setup->files[i].path && is_same_path(path, setup->files[i].path))
            setting_fail(file, file.span, "a source reads this file");
    }
    sink->destination = &file_destination;
    sink->settings = path;
}

#define COMMON_KEYS "severity", "min_severity", "rules", "except", NULL
#define HTTP_KEYS "headers", "timeout", "drop", "ca"
enum { KEYS_MAX = 11 };

/* The first key makes a sink one of that kind. */
static const struct sink_kind {
    void (*read)(struct setup *setup, struct setting setting, struct sink_setup *sink);
    const char *keys[KEYS_MAX + 1];
} KINDS[] = {
    {read_topic_sink, {"topic", "kafka", "delivery", COMMON_KEYS}},
    {read_status_sink, {"status", "kafka", "tombstones", COMMON_KEYS}},
    {read_webhook, {"webhook", "body", HTTP_KEYS, COMMON_KEYS}},
    {read_alertmanager, {"alertmanager", "labels", "expire", HTTP_KEYS, COMMON_KEYS}},
    {read_file_sink, {"file", COMMON_KEYS}},
    {read_topic_sink, {"stdout", "kafka", "delivery", COMMON_KEYS}},
};

static bool is_of_kind(struct setting setting, const struct sink_kind *kind) {
    struct setting key = setting_get(setting, kind->keys[0]);
    return strcmp(key.name, "stdout") == 0 ? read_flag(key) : key.node != NULL;
}

/* Those of one kind, or of all if that is not known. `stdout: false` may stand anywhere. */
static void allow_keys(struct setting setting, const struct sink_kind *only) {
    const char *keys[COUNT_OF(KINDS) * KEYS_MAX + 1] = {"stdout"};
    size_t count = 1;
    for (const struct sink_kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        for (const char *const *key = kind->keys; *key && (!only || kind == only); key++) {
            if (!g_strv_contains(keys, *key)) keys[count++] = *key;
        }
    }
    setting_allow(setting, keys);
}

void read_sink(struct setup *setup, struct setting setting) {
    const struct sink_kind *kind = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (is_of_kind(setting, &KINDS[i]) && !count++) kind = &KINDS[i];
    }
    allow_keys(setting, count == 1 ? kind : NULL);
    struct sink_setup *sink = setup_add_sink(setup, setting.name, NULL);
    if (count == 1) {
        kind->read(setup, setting, sink);
    } else {
        setting_fail(setting, setting.name_span,
                     "a sink needs exactly one of `topic`, `status`, `webhook`, `alertmanager`, `file` and "
                     "`stdout: true`\n"
                     "write %s: {topic: NAME}",
                     setting.name);
    }
    read_filter(setting, sink);
    if (*setting.name == '(')
        setting_fail(setting, setting.name_span, "a sink's name cannot start with a bracket");
}
