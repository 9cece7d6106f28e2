#include "cep/control/file_watcher.h"

#include <sys/stat.h>

#include "base/containers/hash.h"
#include "cep/updates/rule_files.h"
#include "cep/updates/table_loader.h"

/* What stat() says of some files. */
struct stamp {
    uint64_t digest;
    event_time changed_at; /* The latest. */
};

/* A change is taken up once its digest has been the same at two polls. */
struct watch {
    uint64_t taken;
    struct stamp seen;
    bool is_required;
};

struct file_watcher {
    const struct job_spec *spec;
    struct rule_registry *registry;
    struct last_load *last_load;
    struct results *results;
    bool is_restored;
    struct watch rules, tables[];
};

struct file_watcher *file_watcher_new(struct rule_registry *registry, struct last_load *last_load,
                                      struct results *results) {
    const struct job_spec *spec = rule_registry_spec(registry);
    struct file_watcher *watcher =
        arena_alloc(spec->arena, sizeof *watcher + spec->table_count * sizeof(struct watch));
    *watcher = (struct file_watcher){spec, registry, last_load, results, false, {0}};
    return watcher;
}

void file_watcher_require_table(struct file_watcher *watcher, size_t table) {
    watcher->tables[table].is_required = true;
}

/* stat() follows links, so this sees an editor's rename and a swapped folder of links alike. */
static struct stamp stamp_of(const char *path, struct stamp others) {
    struct stat status = {0};
    stat(path, &status);
    event_time changed_at = status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec;
    uint64_t facts[] = {others.digest,
                        status.st_ino,
                        (uint64_t)status.st_size,
                        (uint64_t)status.st_mtim.tv_sec,
                        (uint64_t)status.st_mtim.tv_nsec,
                        (uint64_t)status.st_ctim.tv_nsec,
                        hash_bytes(path, strlen(path))};
    return (struct stamp){hash_bytes(facts, sizeof facts), time_max(others.changed_at, changed_at)};
}

/* A folder's time tells of a file that has been removed. */
static struct stamp stamp_of_rules(const struct job_spec *spec) {
    GPtrArray *files = rule_files_list(spec, NULL);
    struct stamp stamp = {0};
    for (guint i = 0; i < files->len; i++) stamp = stamp_of(files->pdata[i], stamp);
    for (size_t i = 0; i < spec->rule_path_count; i++)
        stamp.changed_at = stamp_of(spec->rule_paths[i], stamp).changed_at;
    g_ptr_array_unref(files);
    return stamp;
}

static bool is_due(struct watch *watch, struct stamp stamp, bool force) {
    bool due = stamp.digest != watch->taken && (force || stamp.digest == watch->seen.digest);
    watch->seen = stamp;
    if (due) watch->taken = stamp.digest;
    return due;
}

/* A node that takes the lead with an old copy of a file must not undo what has been loaded since. */
static bool is_outdated(const struct file_watcher *watcher, event_time changed_at,
                        event_time loaded_changed_at) {
    return watcher->spec->cluster.name && watcher->is_restored && changed_at <= loaded_changed_at;
}

/* `why` is NULL if the file has been taken. `name` stands for it in the meters. */
static void note_verdict(struct file_watcher *watcher, const char *name, const char *why) {
    static const struct meter_family refused = {"weir_file_refused",
                                                "1 while what runs is not what the file says.",
                                                METER_GAUGE,
                                                {"file"}},
                                     refusals = {"weir_file_refusals_total",
                                                 "Times that the file was refused.",
                                                 METER_COUNTER,
                                                 {"file"}};
    struct meters *meters = watcher->spec->meters;
    meter_set(meters_use(meters, &refused, &name), why != NULL);
    meter_add(meters_use(meters, &refusals, &name), why != NULL);
    if (why) results_reject(watcher->results, NULL, name, why, NULL);
}

static bool load_rule_files(struct file_watcher *watcher, bool is_reload, struct diagnostics *diagnostics) {
    uint64_t before = rule_registry_last_number(watcher->registry);
    bool ok = rule_files_load(watcher->registry, &watcher->last_load->rule_texts, is_reload, diagnostics);
    if (rule_registry_last_number(watcher->registry) != before)
        watcher->last_load->rules_changed_at = watcher->rules.seen.changed_at;
    return ok;
}

/* No file has the rules that came by updates, so nothing else would tell that one has a mistake. */
static void check_restored_rules(const struct file_watcher *watcher) {
    const struct active_rules *list = rule_registry_rules(watcher->registry);
    for (const struct member *member = list->members; member < list->members + list->count; member++) {
        const char *name = member->rule->variable->name;
        if (member->retiring || g_hash_table_contains(watcher->last_load->rule_texts, name)) continue;
        struct diagnostics diagnostics = {0};
        struct ruleset *rules = ruleset_new(rule_registry_catalog(watcher->registry));
        ruleset_parse(rules, &(struct source){"checkpoint", rule_text(member->rule)}, &diagnostics);
        if (!ruleset_compile(rules, &diagnostics))
            log_write(&watcher->spec->log, LOG_WARNING,
                      "the rule `%s` goes on, but would not load now, so put it again: %s", name,
                      diagnostics_plain_text(&diagnostics));
        ruleset_free(rules);
        diagnostics_fini(&diagnostics);
    }
}

static void reload_rules(struct file_watcher *watcher, bool force) {
    struct diagnostics diagnostics = {0};
    uint64_t before = rule_registry_last_number(watcher->registry);
    bool ok = load_rule_files(watcher, true, &diagnostics);
    note_verdict(watcher, RULE_FILES_NAME, ok ? NULL : diagnostics_plain_text(&diagnostics));
    if (ok && force && rule_registry_last_number(watcher->registry) == before)
        log_write(&watcher->spec->log, LOG_NOTICE, "the rule files have not changed");
    diagnostics_fini(&diagnostics);
}

bool file_watcher_load_rules(struct file_watcher *watcher, bool is_restored,
                             struct diagnostics *diagnostics) {
    watcher->is_restored = is_restored;
    is_due(&watcher->rules, stamp_of_rules(watcher->spec), true);
    bool ok = is_outdated(watcher, watcher->rules.seen.changed_at, watcher->last_load->rules_changed_at) ||
              load_rule_files(watcher, false, diagnostics);
    if (!ok && !is_restored) return false;
    note_verdict(watcher, RULE_FILES_NAME, ok ? NULL : diagnostics_plain_text(diagnostics));
    if (!ok) diagnostics_fini(diagnostics);
    if (is_restored) check_restored_rules(watcher);
    last_load_find_tables(watcher->last_load, watcher->registry, diagnostics);
    return !diagnostics->errors;
}

/* A file that had rows and has none is more likely a failed export, or one that is being written, than a
 * wish. The same rows again are not committed, since that would undo later changes. */
static bool load_table(struct file_watcher *watcher, size_t index, struct error *err) {
    const struct table_spec *table = &watcher->spec->tables[index];
    struct loaded_table *loaded = &watcher->last_load->tables[index];
    struct table_loader loader;
    struct update *update = NULL;
    table_loader_init(&loader, watcher->registry,
                      catalog_find(rule_registry_catalog(watcher->registry), table->name, false));
    bool ok = table_loader_read(&loader, table->file, err);
    if (ok && !loader.digest && loaded->digest)
        ok = error_set(err, "%s has lost all its rows, so $%s keeps the ones that it has", table->file,
                       table->name);
    if (ok && (loader.digest != loaded->digest || !loaded->is_loaded) && !table_loader_outgrows(&loader)) {
        if (!loader.digest)
            log_write(&watcher->spec->log, LOG_WARNING, "%s has no rows, so $%s starts empty", table->file,
                      table->name);
        *loaded =
            (struct loaded_table){loaded->table, true, loader.digest, watcher->tables[index].seen.changed_at};
        results_count_rejected(watcher->results, loader.rejected);
        update = rule_registry_begin(watcher->registry, TIME_MIN, table->file);
    }
    table_loader_finish(&loader, update);
    if (update) rule_registry_commit(watcher->registry, update);
    return ok;
}

bool file_watcher_load_tables(struct file_watcher *watcher, struct error *err) {
    for (size_t i = 0; i < watcher->spec->table_count; i++) {
        const char *file = watcher->spec->tables[i].file;
        const struct loaded_table *loaded = &watcher->last_load->tables[i];
        bool is_required = watcher->tables[i].is_required || !loaded->is_loaded;
        if (!file || !is_due(&watcher->tables[i], stamp_of(file, (struct stamp){0}), true) ||
            (!is_required && is_outdated(watcher, watcher->tables[i].seen.changed_at, loaded->changed_at)))
            continue;
        bool ok = load_table(watcher, i, err);
        if (!ok && is_required) return false;
        note_verdict(watcher, file, ok ? NULL : err->message);
    }
    return true;
}

void file_watcher_poll(struct file_watcher *watcher, bool force) {
    if (is_due(&watcher->rules, stamp_of_rules(watcher->spec), force) || force) reload_rules(watcher, force);
    for (size_t i = 0; i < watcher->spec->table_count; i++) {
        const char *file = watcher->spec->tables[i].file;
        struct error err;
        if (file && is_due(&watcher->tables[i], stamp_of(file, (struct stamp){0}), force))
            note_verdict(watcher, file, load_table(watcher, i, &err) ? NULL : err.message);
    }
}
