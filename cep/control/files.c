/* Rule files and table files as the coordinator's inputs: when they are read, and whether they are refused.
 */
#include <sys/stat.h>

#include "base/containers/hash.h"
#include "cep/control/coordinator.h"
#include "cep/rules/files.h"
#include "cep/rules/tables.h"
#include "cep/state/sent.h"

/* stat() follows links, so this sees an editor's rename and a swapped folder of links alike. */
static uint64_t mark_of(const char *path, uint64_t seed) {
    struct stat status = {0};
    stat(path, &status);
    uint64_t facts[] = {seed,
                        status.st_ino,
                        (uint64_t)status.st_size,
                        (uint64_t)status.st_mtim.tv_sec,
                        (uint64_t)status.st_mtim.tv_nsec,
                        (uint64_t)status.st_ctim.tv_nsec,
                        hash_bytes(path, strlen(path))};
    return hash_bytes(facts, sizeof facts);
}

static uint64_t mark_of_rules(const struct setup *setup) {
    GPtrArray *files = rule_files_list(setup, NULL);
    uint64_t mark = 1;
    for (guint i = 0; i < files->len; i++) mark = mark_of(g_ptr_array_index(files, i), mark);
    g_ptr_array_unref(files);
    return mark;
}

static event_time change_time(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec;
}

/* A folder's time tells of a file that has been removed. */
static event_time change_time_of_rules(const struct setup *setup) {
    GPtrArray *files = rule_files_list(setup, NULL);
    event_time latest = 0;
    for (guint i = 0; i < files->len; i++)
        latest = time_max(latest, change_time(g_ptr_array_index(files, i)));
    for (size_t i = 0; i < setup->rule_path_count; i++)
        latest = time_max(latest, change_time(setup->rule_paths[i]));
    g_ptr_array_unref(files);
    return latest;
}

/* A node that takes the lead with an old copy of a file must not undo what has been loaded since. */
static bool is_outdated(const struct coordinator *coordinator, const struct watch *watch,
                        event_time changed_at) {
    return coordinator->setup->cluster.name && changed_at <= watch->changed_at && coordinator->restored;
}

/* `why` is NULL if the file has been taken. `name` stands for it in the meters. */
static void note_verdict(struct coordinator *coordinator, const char *name, const char *why) {
    static const struct meter_family refused = {"weir_file_refused",
                                                "1 while what runs is not what the file says.",
                                                METER_GAUGE,
                                                {"file"}},
                                     refusals = {"weir_file_refusals_total",
                                                 "Times that the file was refused.",
                                                 METER_COUNTER,
                                                 {"file"}};
    struct meters *meters = coordinator->setup->meters;
    meter_set(meters_use(meters, &refused, &name), why != NULL);
    meter_add(meters_use(meters, &refusals, &name), why != NULL);
    if (why) announce_rejected(coordinator, name, why);
}

static bool load_rule_files(struct coordinator *coordinator, struct diagnostics *diagnostics) {
    uint64_t before = coordinator->registry->update_count;
    event_time changed_at = change_time_of_rules(coordinator->setup);
    bool ok = rule_files_load(coordinator->registry, coordinator->as_read, diagnostics);
    if (coordinator->registry->update_count != before) coordinator->rules.changed_at = changed_at;
    return ok;
}

static bool is_due(struct watch *watch, uint64_t mark, bool force) {
    bool due = mark != watch->loaded && (force || mark == watch->seen);
    watch->seen = mark;
    if (due) watch->loaded = mark;
    return due;
}

const struct variable *table_of(const struct coordinator *coordinator, const struct table_setup *table) {
    const struct variable *variable = catalog_find(coordinator->registry->catalog, table->name, false);
    return variable && variable->kind == VARIABLE_TABLE ? variable : NULL;
}

/* No file has the rules that came by updates, so nothing else would tell that one has a mistake. */
static void check_restored_rules(const struct coordinator *coordinator) {
    const struct rule_registry *registry = coordinator->registry;
    for (const struct member *member = registry->active_rules->members;
         member < registry->active_rules->members + registry->active_rules->count; member++) {
        const char *name = member->rule->variable->name;
        if (member->retiring || g_hash_table_contains(coordinator->as_read, name)) continue;
        struct diagnostics diagnostics = {0};
        struct ruleset *rules = ruleset_new(registry->catalog);
        ruleset_parse(rules, &(struct source){"checkpoint", rule_text(member->rule)}, &diagnostics);
        if (!ruleset_compile(rules, &diagnostics))
            log_write(&registry->setup->log, LOG_WARNING,
                      "the rule `%s` goes on, but would not load now, so put it again: %s", name,
                      diagnostics_plain_text(&diagnostics));
        ruleset_free(rules);
        diagnostics_fini(&diagnostics);
    }
}

bool coordinator_load_rules(struct coordinator *coordinator, struct diagnostics *diagnostics) {
    const struct setup *setup = coordinator->setup;
    if (coordinator->restored)
        coordinator->registry->floor =
            time_max(coordinator->registry->floor, sent_marks_latest(setup->state));
    is_due(&coordinator->rules, mark_of_rules(setup), true);
    bool ok = is_outdated(coordinator, &coordinator->rules, change_time_of_rules(setup)) ||
              load_rule_files(coordinator, diagnostics);
    if (!ok && !coordinator->restored) return false;
    note_verdict(coordinator, RULE_FILES_NAME, ok ? NULL : diagnostics_plain_text(diagnostics));
    if (!ok) diagnostics_fini(diagnostics);
    if (coordinator->restored) check_restored_rules(coordinator);
    for (const struct table_setup *table = setup->tables; table < setup->tables + setup->table_count;
         table++) {
        struct watch *watch = &coordinator->tables[table - setup->tables];
        if (table_of(coordinator, table) != watch->table)
            *watch = (struct watch){.table = table_of(coordinator, table)};
        if (!watch->table)
            diagnose_plain(diagnostics, "no pattern file declares the table `%s`; add: table %s key COLUMN",
                           table->name, table->name);
    }
    return !diagnostics->errors;
}

void commit_table(struct coordinator *coordinator, struct table_loader *loader, const char *origin) {
    struct update *update = rule_registry_begin(coordinator->registry, TIME_MIN, origin);
    coordinator->rejected += loader->rejected;
    table_loader_finish(loader, update);
    rule_registry_commit(coordinator->registry, update);
}

/* A file that had rows and has none is more likely a failed export, or one that is being written, than a
 * wish. */
static bool load_table_file(struct coordinator *coordinator, const struct table_setup *table,
                            struct error *err) {
    struct table_loader loader;
    table_loader_init(&loader, coordinator->registry, table_of(coordinator, table));
    struct watch *watch = &coordinator->tables[table - coordinator->setup->tables];
    event_time changed_at = change_time(table->file);
    bool ok = table_loader_read(&loader, table->file, err);
    if (ok && !loader.digest && watch->digest)
        ok = error_set(err, "%s has lost all its rows, so $%s keeps the ones that it has", table->file,
                       table->name);
    if (ok && (loader.digest != watch->digest || !watch->is_loaded) && !table_loader_outgrows(&loader)) {
        if (!loader.digest)
            log_write(&coordinator->setup->log, LOG_WARNING, "%s has no rows, so $%s starts empty",
                      table->file, table->name);
        watch->is_loaded = true;
        watch->digest = loader.digest;
        watch->changed_at = changed_at;
        commit_table(coordinator, &loader, table->file);
    } else {
        table_loader_finish(&loader, NULL);
    }
    return ok;
}

bool load_table_files(struct coordinator *coordinator, struct error *err) {
    const struct setup *setup = coordinator->setup;
    for (size_t i = 0; i < setup->table_count; i++) {
        const struct table_setup *table = &setup->tables[i];
        struct watch *watch = &coordinator->tables[i];
        bool is_required = watch->is_required || !watch->is_loaded;
        if (!table->file || !is_due(watch, mark_of(table->file, 1), true) ||
            (!is_required && is_outdated(coordinator, watch, change_time(table->file))))
            continue;
        bool ok = load_table_file(coordinator, table, err);
        if (!ok && is_required) return false;
        note_verdict(coordinator, table->file, ok ? NULL : err->message);
    }
    return true;
}

static void reload_rules(struct coordinator *coordinator, bool force) {
    struct diagnostics diagnostics = {0};
    uint64_t before = coordinator->registry->update_count;
    bool ok = load_rule_files(coordinator, &diagnostics);
    note_verdict(coordinator, RULE_FILES_NAME, ok ? NULL : diagnostics_plain_text(&diagnostics));
    if (ok && force && coordinator->registry->update_count == before)
        log_write(&coordinator->setup->log, LOG_NOTICE, "the rule files have not changed");
    diagnostics_fini(&diagnostics);
}

void coordinator_read_files(struct coordinator *coordinator, bool force) {
    const struct setup *setup = coordinator->setup;
    if (is_due(&coordinator->rules, mark_of_rules(setup), force) || force) reload_rules(coordinator, force);
    for (size_t i = 0; i < setup->table_count; i++) {
        const struct table_setup *table = &setup->tables[i];
        struct error err;
        if (!table->file || !is_due(&coordinator->tables[i], mark_of(table->file, 1), force)) continue;
        note_verdict(coordinator, table->file,
                     load_table_file(coordinator, table, &err) ? NULL : err.message);
    }
}
