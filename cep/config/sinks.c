/* `sinks`: where alerts go, and which of them. */
#include "cep/config/sections.h"
#include "cep/sinks/kinds.h"

static void read_globs(struct setting list, struct globs *globs) {
    static const char allowed[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-*?[]!";
    struct setting item;
    for (void *cursor = NULL; setting_next_item(list, &cursor, &item);) {
        const char *glob = setting_string(item);
        if (!item.node || (glob && (!*glob || *glob == '!' || glob[strspn(glob, allowed)])))
            setting_fail(item,
                         "this cannot match a rule's name\nwrite a name, or a glob such as \"auth_*\"; list "
                         "those to leave out under `except`");
        globs->items = arena_extend(list.yaml->arena, globs->items, globs->count, sizeof *globs->items);
        globs->items[globs->count++] = (struct rule_glob){glob, list.yaml->source, item.span};
    }
    if (list.node && !globs->count) setting_fail(setting_key(list), "this list is empty\nremove it");
}

static void read_filter(struct setting sink, struct alert_filter *filter) {
    struct setting levels = setting_get(sink, "severity"), least = setting_get(sink, "min_severity"), item;
    unsigned listed = 0;
    for (void *cursor = NULL; setting_next_item(levels, &cursor, &item);)
        listed |= 1U << setting_choice(item, severity_names, 0);
    if (levels.node && !listed) setting_fail(setting_key(levels), "this list is empty\nremove it");
    if (levels.node && least.node)
        setting_fail(setting_key(least), "a sink has either `severity` or `min_severity`");
    filter->severities_left_out = listed ? ~listed : (1U << setting_choice(least, severity_names, 0)) - 1;
    read_globs(setting_get(sink, "rules"), &filter->rules);
    read_globs(setting_get(sink, "except"), &filter->except);
}

static bool is_of_kind(struct setting setting, const struct sink_kind *kind) {
    struct setting key = setting_get(setting, kind->keys[0]);
    return kind->is_flag ? setting_bool(key, false) : key.node != NULL;
}

static void add_keys(GPtrArray *allowed, const char *const *keys) {
    for (; *keys; keys++) {
        if (!g_ptr_array_find_with_equal_func(allowed, *keys, g_str_equal, NULL))
            g_ptr_array_add(allowed, (void *)*keys);
    }
}

/* Those of one kind, or of all if that is not known. A flag that is false may stand in any sink. */
static void allow_keys(struct setting setting, const struct sink_kind *only) {
    GPtrArray *allowed = g_ptr_array_new();
    for (const struct sink_kind *const *kind = sink_kinds; *kind; kind++) {
        if ((*kind)->is_flag) add_keys(allowed, WORDS((*kind)->keys[0]));
    }
    for (const struct sink_kind *const *kind = sink_kinds; *kind; kind++) {
        if (only && *kind != only) continue;
        add_keys(allowed, (*kind)->keys);
        add_keys(allowed, WORDS("severity", "min_severity", "rules", "except"));
    }
    g_ptr_array_add(allowed, NULL);
    setting_allow(setting, (const char *const *)allowed->pdata);
    g_ptr_array_unref(allowed);
}

static void report_no_kind(struct setting setting) {
    struct arena *arena = setting.yaml->arena;
    GPtrArray *names = g_ptr_array_new();
    for (const struct sink_kind *const *kind = sink_kinds; *kind; kind++)
        g_ptr_array_add(names,
                        arena_printf(arena, (*kind)->is_flag ? "`%s: true`" : "`%s`", (*kind)->keys[0]));
    g_ptr_array_add(names, NULL);
    setting_fail(setting_key(setting), "a sink needs exactly one of %s\nwrite %s: {%s: NAME}",
                 words_join(arena, (const char *const *)names->pdata, " and "), setting.name,
                 sink_kinds[0]->keys[0]);
    g_ptr_array_unref(names);
}

void read_sink(struct job_spec *spec, struct setting setting) {
    const struct sink_kind *found = NULL;
    size_t count = 0;
    for (const struct sink_kind *const *kind = sink_kinds; *kind; kind++) {
        if (is_of_kind(setting, *kind)) found = count++ ? NULL : *kind;
    }
    allow_keys(setting, found);
    if (!found) report_no_kind(setting);
    struct sink_spec *sink = spec_add_sink(spec, setting.name, NULL);
    if (found) found->read(spec, setting, sink);
    read_filter(setting, &sink->filter);
    if (*setting.name == '(') setting_fail(setting_key(setting), "a sink's name cannot start with a bracket");
}
