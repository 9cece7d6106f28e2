#include "cep/updates/rule_files.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/report/source_file.h"
#include "cep/rules/declarations.h"

enum { FOLDER_DEPTH_MAX = 16 };

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void list_folder(GPtrArray *files, const char *folder, unsigned depth,
                        struct diagnostics *diagnostics) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0 && diagnostics) diagnose_plain(diagnostics, "reading %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        const char *extension = strrchr(entries[i]->d_name, '.');
        if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
            if (depth < FOLDER_DEPTH_MAX) list_folder(files, path, depth + 1, diagnostics);
        } else if (extension && text_is_like(text_of(extension), ".cep")) {
            g_ptr_array_add(files, g_strdup(path));
        }
        g_free(path);
        free(entries[i]);
    }
    free(entries);
}

GPtrArray *rule_files_list(const struct job_spec *spec, struct diagnostics *diagnostics) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < spec->rule_path_count; i++) {
        if (g_file_test(spec->rule_paths[i], G_FILE_TEST_IS_DIR)) {
            list_folder(files, spec->rule_paths[i], 0, diagnostics);
        } else {
            g_ptr_array_add(files, g_strdup(spec->rule_paths[i]));
        }
    }
    return files;
}

/* Files that had rules and have none are more likely a missing volume than a wish. */
static bool compile_files(const struct rule_registry *registry, GHashTable *as_read, struct ruleset *rules,
                          struct diagnostics *diagnostics) {
    const struct job_spec *spec = rule_registry_spec(registry);
    GPtrArray *files = rule_files_list(spec, diagnostics);
    for (guint i = 0; i < files->len; i++) {
        struct arena *arena = arena_new();
        struct source source;
        if (source_read(&source, arena, g_ptr_array_index(files, i), RULE_FILE_BYTES_MAX, diagnostics))
            ruleset_parse(rules, &source, diagnostics);
        arena_free(arena);
    }
    g_ptr_array_unref(files);
    for (const struct source *source = spec->rule_texts; source && source->path; source++)
        ruleset_parse(rules, source, diagnostics);
    if (ruleset_compile(rules, diagnostics)) rules_check_streams(spec, rules, diagnostics);
    bool may_be_empty = !spec->rule_path_count || ((spec->control_topic || spec->control_file) &&
                                                   (rules->declaration_count || !g_hash_table_size(as_read)));
    if (!diagnostics->errors && !rules->count && !may_be_empty)
        diagnose_plain(diagnostics, "found no rule in %s; rules stand in files named *.cep",
                       spec->rule_paths[0]);
    return !diagnostics->errors;
}

struct comparison {
    struct rule_registry *registry;
    struct update *update;
    /* Texts by name, which for a param or table starts with `$`. With `@` in place of that, its file. */
    GHashTable *before, *now;
    GHashTable *paths;     /* Of the files that hold something. */
    struct buffer changed; /* The texts that differ. */
    bool is_reload;
};

/* Also notes the text as read. */
static bool differs(struct comparison *comparison, const struct variable *variable, struct text text) {
    char *name = g_strconcat(variable->kind == VARIABLE_RULE ? "" : "$", variable->name, NULL);
    const char *before = g_hash_table_lookup(comparison->before, name);
    g_hash_table_insert(comparison->now, name, g_strndup(text.data, text.size));
    return !before || !text_is(text, before);
}

static void add_changed(struct buffer *changed, struct text text) {
    buffer_add_text(changed, text);
    buffer_add_char(changed, '\n');
}

/* A declaration that has not changed makes a new variable if a message has removed or retyped the old. That
 * message stands, unless a rule that has changed needs the declaration. */
static void keep_declarations(struct comparison *comparison, struct ruleset *rules) {
    GHashTable *needed = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < rules->count; i++) rule_add_named(rules->rules[i], needed);
    size_t kept = 0;
    for (const struct declaration *item = rules->declarations;
         item < rules->declarations + rules->declaration_count; item++) {
        struct text text = source_slice(item->source, item->span);
        g_hash_table_add(comparison->paths, g_strdup(item->source->path));
        g_hash_table_insert(comparison->now, g_strconcat("@", item->variable->name, NULL),
                            g_strdup(item->source->path));
        bool is_new = item->variable->index >= comparison->update->catalog_size;
        if (differs(comparison, item->variable, text) ||
            (is_new && g_hash_table_contains(needed, item->variable))) {
            add_changed(&comparison->changed, text);
            rules->declarations[kept++] = *item;
        } else if (is_new) {
            catalog_remove(rules->catalog, item->variable);
        }
    }
    rules->declaration_count = kept;
    g_hash_table_unref(needed);
}

static void keep_what_differs(struct comparison *comparison, struct ruleset *rules) {
    size_t kept = 0;
    for (size_t i = 0; i < rules->count; i++) {
        g_hash_table_add(comparison->paths, g_strdup(rules->rules[i]->source->path));
        if (differs(comparison, rules->rules[i]->variable, rule_text(rules->rules[i])))
            rules->rules[kept++] = rules->rules[i];
    }
    rules->count = kept;
    keep_declarations(comparison, rules);
    for (size_t i = 0; i < rules->count; i++) add_changed(&comparison->changed, rule_text(rules->rules[i]));
}

static GPtrArray *list_deleted(const struct comparison *comparison) {
    GPtrArray *deleted = g_ptr_array_new();
    GHashTableIter iterator;
    void *name = NULL;
    for (g_hash_table_iter_init(&iterator, comparison->before);
         g_hash_table_iter_next(&iterator, &name, NULL);) {
        if (!g_hash_table_contains(comparison->now, name) && rule_registry_find(comparison->registry, name))
            g_ptr_array_add(deleted, name);
    }
    return deleted;
}

/* A variable whose declaration is gone stays while a rule or the config names it, and while its whole file is
 * away, which may be for a moment. It still counts as read, so that a later reading removes it. */
static GPtrArray *list_removed(struct comparison *comparison, const struct rule_changes *changes) {
    GPtrArray *removed = g_ptr_array_new();
    GHashTable *named = named_after(comparison->registry, changes);
    GHashTableIter iterator;
    void *key = NULL, *text = NULL;
    for (g_hash_table_iter_init(&iterator, comparison->before);
         g_hash_table_iter_next(&iterator, &key, &text);) {
        const char *name = key;
        const struct variable *variable =
            *name == '$' && !g_hash_table_contains(comparison->now, name)
                ? catalog_find(rule_registry_catalog(comparison->registry), name + 1, false)
                : NULL;
        if (!variable) continue;
        char *path_key = g_strconcat("@", variable->name, NULL);
        const char *path = g_hash_table_lookup(comparison->before, path_key);
        if (g_hash_table_contains(named, variable) ||
            has_table_source(comparison->registry, variable->name) || !path ||
            !g_hash_table_contains(comparison->paths, path)) {
            g_hash_table_insert(comparison->now, g_strdup(name), g_strdup(text));
            if (path) g_hash_table_insert(comparison->now, g_strdup(path_key), g_strdup(path));
        } else {
            g_ptr_array_add(removed, (void *)variable);
        }
        g_free(path_key);
    }
    g_hash_table_unref(named);
    return removed;
}

static json_t *message_of(const char *source, const struct rule_changes *changes) {
    json_t *deleted = changes->deleted_count ? json_array() : NULL,
           *removed = changes->removed_count ? json_array() : NULL;
    for (size_t i = 0; i < changes->deleted_count; i++)
        json_array_append_new(deleted, json_string(changes->deleted[i]));
    for (size_t i = 0; i < changes->removed_count; i++)
        json_array_append_new(removed, json_string(changes->removed[i]->name));
    return json_pack("{ss ss so* so*}", "op", "put", "source", source, "delete", deleted, "remove", removed);
}

static bool propose(struct comparison *comparison, struct ruleset *rules, struct diagnostics *diagnostics) {
    keep_what_differs(comparison, rules);
    GPtrArray *deleted = list_deleted(comparison);
    struct rule_changes changes = {
        .put = rules, .deleted = (const char *const *)deleted->pdata, .deleted_count = deleted->len};
    GPtrArray *removed = list_removed(comparison, &changes);
    changes.removed = (const struct variable *const *)removed->pdata;
    changes.removed_count = removed->len;
    bool has_changes = comparison->changed.size || deleted->len || removed->len;
    if (has_changes) comparison->update->message = message_of(buffer_string(&comparison->changed), &changes);
    size_t said = diagnostics->text.size;
    bool ok = (!has_changes && rule_registry_last_number(comparison->registry)) ||
              rule_registry_change_rules(comparison->registry, comparison->update, &changes, diagnostics);
    for (guint i = 0; ok && i < removed->len; i++)
        log_write(&rule_registry_spec(comparison->registry)->log, LOG_NOTICE,
                  "$%s is removed with its contents, since its file no longer declares it",
                  changes.removed[i]->name);
    /* At the start, the caller shows them. */
    if (ok && comparison->is_reload && diagnostics->text.size > said)
        comparison->update->warnings =
            arena_printf(comparison->update->arena, "%s", buffer_string(&diagnostics->text) + said);
    g_ptr_array_unref(deleted);
    g_ptr_array_unref(removed);
    return ok;
}

bool rule_files_load(struct rule_registry *registry, GHashTable **as_read, bool is_reload,
                     struct diagnostics *diagnostics) {
    struct update *update = rule_registry_begin(registry, TIME_MIN, RULE_FILES_NAME);
    struct ruleset *rules = ruleset_new(rule_registry_catalog(registry));
    struct comparison comparison = {.registry = registry,
                                    .update = update,
                                    .before = *as_read,
                                    .is_reload = is_reload,
                                    .paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                    .now = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool ok =
        compile_files(registry, *as_read, rules, diagnostics) && propose(&comparison, rules, diagnostics);
    ruleset_free(rules);
    (update->active_rules ? rule_registry_commit : rule_registry_abandon)(registry, update);
    if (ok) *as_read = comparison.now;
    g_hash_table_unref(ok ? comparison.before : comparison.now);
    g_hash_table_unref(comparison.paths);
    buffer_fini(&comparison.changed);
    return ok;
}
