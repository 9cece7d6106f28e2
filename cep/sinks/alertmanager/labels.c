#include "cep/sinks/alertmanager/labels.h"

#include <glib.h>

#include "base/text/escape.h"

static const char NAME_CHARACTERS[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_";

struct label {
    const char *name, *value;
};

static bool label_is_valid(const char *name) {
    return *name && !is_digit(*name) && !name[strspn(name, NAME_CHARACTERS)];
}

/* Whether every alert has a label of that name already. */
static bool label_is_ours(const char *name) {
    return g_strv_contains(WORDS("alertname", "severity", "incident"), name);
}

struct labels labels_read(struct setting mapping) {
    struct labels labels = {0};
    struct setting pair;
    for (void *cursor = NULL; setting_next_pair(mapping, &cursor, &pair);) {
        struct label label = {pair.name, setting_string(pair)};
        if (!label_is_valid(label.name))
            setting_fail(setting_key(pair),
                         "this cannot be a label's name\nuse letters, digits and `_`, with no digit first");
        if (label_is_ours(label.name))
            setting_fail(setting_key(pair), "weir sets this label itself\nremove it");
        if (!pair.node) setting_fail(setting_key(pair), "this label has no value\nwrite `name: value`");
        labels.items = arena_extend(pair.yaml->arena, labels.items, labels.count, sizeof label);
        labels.items[labels.count++] = label;
    }
    return labels;
}

struct writing {
    struct buffer *out;
    const struct labels *labels; /* NULL while it writes annotations. */
};

static bool is_taken(const struct writing *writing, const char *name) {
    if (!writing->labels) return !strcmp(name, "summary") || !strcmp(name, "id");
    for (size_t i = 0; i < writing->labels->count; i++) {
        if (!strcmp(name, writing->labels->items[i].name)) return true;
    }
    return label_is_ours(name);
}

static void add_pair(struct buffer *out, const char *prefix, const char *name, struct text value) {
    buffer_printf(out, ",\"%s%s\":", prefix, name);
    escape_json(out, value);
}

/* A rule may give its keys and fields any names, and Alertmanager allows few. */
static void add_member(void *context, struct text name, struct text value) {
    const struct writing *writing = context;
    char *plain = g_strcanon(g_strndup(name.data, name.size), NAME_CHARACTERS, '_');
    bool fits = label_is_valid(plain) && !is_taken(writing, plain);
    add_pair(writing->out, fits ? "" : writing->labels ? "key_" : "field_", plain, value);
    g_free(plain);
}

void labels_write_alert(struct buffer *out, struct json_reader *alert, const struct labels *labels,
                        struct alert_times times) {
    buffer_add_string(out, "{\"labels\":{\"alertname\":");
    escape_json(out, json_read_text(alert, "/rule"));
    add_pair(out, "", "severity", json_read_text(alert, "/severity"));
    add_pair(out, "", "incident", json_read_text(alert, "/incident"));
    for (size_t i = 0; i < labels->count; i++)
        add_pair(out, "", labels->items[i].name, text_of(labels->items[i].value));
    json_read_members(alert, "/key", add_member, &(struct writing){out, labels});
    buffer_add_string(out, "},\"annotations\":{\"summary\":");
    escape_json(out, json_read_text(alert, "/message"));
    add_pair(out, "", "id", json_read_text(alert, "/id"));
    json_read_members(alert, "/fields", add_member, &(struct writing){out, NULL});
    buffer_add_string(out, "},\"startsAt\":\"");
    time_format(out, times.starts_at);
    buffer_add_string(out, "\",\"endsAt\":\"");
    time_format(out, times.ends_at);
    buffer_add_string(out, "\"}");
}
