#include "cep/updates/message.h"

#include "base/value/number.h"
#include "cep/updates/row.h"
#include "cep/updates/table_loader.h"

struct reading {
    struct rule_registry *registry;
    struct update *update;
    json_t *message;
    struct diagnostics *diagnostics;
};

json_t *message_parse(struct text text, event_time *at, struct diagnostics *diagnostics) {
    json_error_t fault = {.text = "it is larger than 16 MiB"};
    text = text_without_bom(text);
    json_t *message =
        text.size > MESSAGE_BYTES_MAX
            ? NULL
            : json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    const json_t *time = json_object_get(message, "at");
    *at = TIME_MIN;
    if (!message) {
        diagnose_plain(diagnostics, "it is not valid JSON: %s", fault.text);
    } else if (!json_is_object(message)) {
        diagnose_plain(diagnostics, "it is not a JSON object");
    } else if (time && !json_is_null(time) && !timestamp_read(value_from_json(time), at)) {
        diagnose_plain(diagnostics, "`at` is not a time like 2026-01-05T10:00:00Z");
    } else {
        return message;
    }
    json_decref(message);
    return NULL;
}

static const char *string_member(const struct reading *reading, const char *name) {
    const char *string = json_string_value(json_object_get(reading->message, name));
    if (!string) diagnose_plain(reading->diagnostics, "it needs `%s`, as a string", name);
    return string;
}

static void report_unknown(const struct reading *reading, const char *what, struct nearest nearest) {
    struct text word = text_head(nearest.word, 80);
    if (nearest.best) {
        diagnose_plain(reading->diagnostics, "there is no %s `%.*s`; did you mean `%s`?", what,
                       (int)word.size, word.data, nearest.best);
    } else {
        diagnose_plain(reading->diagnostics, "there is no %s `%.*s`", what, (int)word.size, word.data);
    }
}

static bool is_of_kind(const struct reading *reading, const struct variable *variable,
                       enum variable_kind kind) {
    if (kind == VARIABLE_RULE)
        return variable->kind == kind && rule_registry_find(reading->registry, variable->name);
    return variable->kind == kind || (kind == VARIABLE_PARAM && variable->kind == VARIABLE_SET);
}

/* Accepts a NULL name. A set counts as a param. */
static const struct variable *find(const struct reading *reading, const char *name, enum variable_kind kind) {
    if (!name) return NULL;
    const struct catalog *catalog = rule_registry_catalog(reading->registry);
    const struct variable *variable = catalog_find(catalog, name + (*name == '$'), kind == VARIABLE_RULE);
    if (variable && is_of_kind(reading, variable, kind)) return variable;
    struct nearest nearest = {.word = text_of(name)};
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        if (!catalog_at(catalog, i)->is_removed && is_of_kind(reading, catalog_at(catalog, i), kind))
            nearest_offer(&nearest, catalog_at(catalog, i)->name);
    }
    report_unknown(reading, variable_kind_name(kind), nearest);
    return NULL;
}

static const struct variable *find_member(const struct reading *reading, enum variable_kind kind) {
    return find(reading, string_member(reading, variable_kind_name(kind)), kind);
}

/* Sources route for a new rule from the moment that they hear of it, so a far time would only cost. */
static bool change_rules(const struct reading *reading, const struct rule_changes *changes) {
    if (rule_registry_spec(reading->registry)->live && reading->update->at > clock_wall(clock_system())) {
        return diagnose_plain(reading->diagnostics,
                              "a rule cannot be put or deleted at a future time; put it `disabled` now, and "
                              "schedule an `enable`, or schedule a `disable`");
    }
    return rule_registry_change_rules(reading->registry, reading->update, changes, reading->diagnostics);
}

/* A param, a set or a table. Accepts a NULL name. */
static const struct variable *find_declared(const struct reading *reading, const char *name) {
    const struct variable *variable =
        name ? catalog_find(rule_registry_catalog(reading->registry), name + (*name == '$'), false) : NULL;
    return variable ? variable : find(reading, name, VARIABLE_PARAM);
}

/* A name in the list, or the empty one for anything else. */
static const char *name_at(const json_t *names, size_t index) {
    const char *name = json_string_value(json_array_get(names, index));
    return name ? name : "";
}

static void read_deleted(const struct reading *reading, struct rule_changes *changes) {
    const json_t *names = json_object_get(reading->message, "delete");
    const char **deleted = arena_alloc(reading->update->arena, json_array_size(names) * sizeof *deleted);
    if (names && !json_is_array(names))
        diagnose_plain(reading->diagnostics, "`delete` is a list of rules' names");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct variable *rule = find(reading, name_at(names, i), VARIABLE_RULE);
        deleted[i] = rule ? rule->name : NULL;
    }
    changes->deleted = deleted;
    changes->deleted_count = json_array_size(names);
}

static void read_removed(const struct reading *reading, struct rule_changes *changes) {
    const json_t *names = json_object_get(reading->message, "remove");
    const struct variable **removed =
        arena_alloc(reading->update->arena, json_array_size(names) * sizeof(struct variable *));
    if (names && !json_is_array(names))
        diagnose_plain(reading->diagnostics, "`remove` is a list of the names of params and tables");
    for (size_t i = 0; i < json_array_size(names); i++)
        removed[i] = find_declared(reading, name_at(names, i));
    changes->removed = removed;
    changes->removed_count = json_array_size(names);
}

static bool read_put(const struct reading *reading) {
    const json_t *state = json_object_get(reading->message, "state");
    const char *source = string_member(reading, "source");
    struct rule_changes changes = {.drop = json_is_string(state) &&
                                           strcmp(json_string_value(state), "drop") == 0};
    if (state && !changes.drop) diagnose_plain(reading->diagnostics, "`state` can only be \"drop\"");
    read_deleted(reading, &changes);
    read_removed(reading, &changes);
    if (!source || reading->diagnostics->errors) return false;
    struct ruleset *rules = rule_registry_compile(reading->registry, source, reading->diagnostics);
    changes.put = rules;
    if (!reading->diagnostics->errors && !rules->count && !rules->declaration_count &&
        !json_object_get(reading->message, "delete") && !changes.removed_count)
        diagnose_plain(reading->diagnostics, "`source` holds no rule, param or table");
    bool ok = !reading->diagnostics->errors && change_rules(reading, &changes);
    ruleset_free(rules);
    return ok;
}

static bool read_remove(const struct reading *reading) {
    bool is_table = json_object_get(reading->message, "table");
    if (is_table && json_object_get(reading->message, "param"))
        return diagnose_plain(reading->diagnostics, "it removes either a `param` or a `table`");
    const struct variable *variable = is_table ? find_member(reading, VARIABLE_TABLE)
                                               : find_declared(reading, string_member(reading, "param"));
    return variable &&
           change_rules(reading, &(struct rule_changes){.removed = &variable, .removed_count = 1});
}

static bool read_delete(const struct reading *reading) {
    if (!json_object_get(reading->message, "table")) {
        const struct variable *rule = find_member(reading, VARIABLE_RULE);
        return rule &&
               change_rules(reading, &(struct rule_changes){.deleted = &rule->name, .deleted_count = 1});
    }
    const struct variable *table = find_member(reading, VARIABLE_TABLE);
    struct value value = value_from_json(json_object_get(reading->message, "key"));
    if (json_object_get(reading->message, "rule"))
        return diagnose_plain(reading->diagnostics, "it deletes either a `rule`, or a `key` of a `table`");
    if (table && value.type == VALUE_NULL)
        return diagnose_plain(
            reading->diagnostics,
            "it needs `key`, as a string or a number; the op `remove` removes a whole table");
    struct buffer key = {0};
    value_write_plain(&key, value);
    struct error err;
    bool ok = table && (row_key_settle(table, &key, &err) ||
                        diagnose_plain(reading->diagnostics, "`key`: %s", err.message));
    if (ok) update_add_row(reading->update, table, buffer_text(&key), text_of(""));
    buffer_fini(&key);
    return ok;
}

static bool read_upsert(const struct reading *reading) {
    const struct variable *table = find_member(reading, VARIABLE_TABLE);
    struct buffer key = {0}, cells = {0};
    struct error err;
    bool ok =
        table && (row_from_json(table, json_object_get(reading->message, "row"), false, &key, &cells, &err) ||
                  diagnose_plain(reading->diagnostics, "`row`: %s", err.message));
    if (ok) update_add_row(reading->update, table, buffer_text(&key), buffer_text(&cells));
    buffer_fini(&key);
    buffer_fini(&cells);
    return ok;
}

/* Whoever may write to the control topic may not name files, so this is for a control file alone. */
static bool read_load(const struct reading *reading) {
    const char *control_file = rule_registry_spec(reading->registry)->control_file;
    if (!control_file) return diagnose_plain(reading->diagnostics, "`load` works only in a --control file");
    const struct variable *table = find_member(reading, VARIABLE_TABLE);
    const char *file = string_member(reading, "file");
    if (!table || !file) return false;
    char *folder = g_path_get_dirname(control_file),
         *path = g_build_filename(*file == '/' ? "/" : folder, file, NULL);
    struct table_loader loader;
    struct error err;
    table_loader_init(&loader, reading->registry, table);
    bool ok =
        table_loader_read(&loader, path, &err) || diagnose_plain(reading->diagnostics, "%s", err.message);
    table_loader_finish(&loader, ok ? reading->update : NULL);
    g_free(path);
    g_free(folder);
    return ok;
}

static bool read_switch(const struct reading *reading) {
    /* A history may hold a switch that was scheduled before its rule was deleted. */
    const char *name = json_string_value(json_object_get(reading->message, "rule"));
    const struct variable *rule = name && rule_registry_spec(reading->registry)->control_file
                                      ? catalog_find(rule_registry_catalog(reading->registry), name, true)
                                      : NULL;
    if (!rule) rule = find_member(reading, VARIABLE_RULE);
    reading->update->may_drop = strcmp(string_member(reading, "op"), "disable") == 0;
    if (rule)
        update_add_edit(reading->update, rule,
                        (struct value[]){value_of(VALUE_BOOL, !reading->update->may_drop)}, 1);
    return rule != NULL;
}

static bool read_members(const struct reading *reading, const struct variable *set, const json_t *list) {
    struct value *members = arena_alloc(reading->update->arena, json_array_size(list) * sizeof *members);
    bool ok = json_is_array(list);
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        members[i] = value_from_json(json_array_get(list, i));
        ok = members[i].type != VALUE_NULL || json_is_null(json_array_get(list, i));
    }
    if (ok) update_add_edit(reading->update, set, members, json_array_size(list));
    return ok ||
           diagnose_plain(reading->diagnostics,
                          "$%s is a set, so `value` is a list of strings, numbers, truth values or null",
                          set->name);
}

/* A value of the wrong type would make every comparison false, and silence the rules that read it. */
static const char *fit(const struct variable *param, struct value *value) {
    event_time duration = 0;
    if (value->type == VALUE_NULL) return NULL;
    if (value_is_number((struct value){.type = param->type})) return number_from(value) ? NULL : "a number";
    if (param->type == VALUE_BOOL) return truth_from(value) ? NULL : "true or false";
    if (param->type != VALUE_DURATION) return NULL;
    if (value->type != VALUE_STRING || !duration_parse(value_text(*value), &duration))
        return "a duration such as \"5m\"";
    *value = value_of(VALUE_DURATION, duration);
    return NULL;
}

static bool read_set(const struct reading *reading) {
    const struct variable *param = find_member(reading, VARIABLE_PARAM);
    const json_t *json = json_object_get(reading->message, "value");
    if (!param) return false;
    if (param->kind == VARIABLE_SET) return read_members(reading, param, json);
    struct value value = value_from_json(json);
    const char *wanted = value.type == VALUE_NULL && !json_is_null(json)
                             ? "a string, a number, true, false or null"
                             : fit(param, &value);
    if (wanted)
        return diagnose_plain(reading->diagnostics, "the `value` of $%s must be %s", param->name, wanted);
    update_add_edit(reading->update, param, &value, 1);
    return true;
}

static const struct operation {
    const char *name;
    bool (*read)(const struct reading *reading);
    const char *members[8];
} operations[] = {
    {"put", read_put, {"op", "id", "at", "source", "state", "delete", "remove"}},
    {"delete", read_delete, {"op", "id", "at", "rule", "table", "key"}},
    {"remove", read_remove, {"op", "id", "at", "param", "table"}},
    {"enable", read_switch, {"op", "id", "at", "rule"}},
    {"disable", read_switch, {"op", "id", "at", "rule"}},
    {"set", read_set, {"op", "id", "at", "param", "value"}},
    {"upsert", read_upsert, {"op", "id", "at", "table", "row"}},
    {"load", read_load, {"op", "id", "at", "table", "file"}},
};

static bool has_only_known_members(const struct reading *reading, const struct operation *operation) {
    for (void *at = json_object_iter(reading->message); at;
         at = json_object_iter_next(reading->message, at)) {
        if (g_strv_contains(operation->members, json_object_iter_key(at))) continue;
        struct nearest nearest = {.word = text_of(json_object_iter_key(at))};
        for (const char *const *name = operation->members; *name; name++) nearest_offer(&nearest, *name);
        report_unknown(reading, "member", nearest);
        return false;
    }
    return true;
}

static bool read_operation(const struct reading *reading) {
    const char *name = string_member(reading, "op");
    if (!name) return false;
    struct nearest nearest = {.word = text_of(name)};
    for (const struct operation *operation = operations; operation < operations + COUNT_OF(operations);
         operation++) {
        if (strcmp(name, operation->name) == 0)
            return has_only_known_members(reading, operation) && operation->read(reading);
        nearest_offer(&nearest, operation->name);
    }
    report_unknown(reading, "op", nearest);
    return false;
}

struct update *message_commit(struct rule_registry *registry, json_t *message, event_time at,
                              const char *origin, struct diagnostics *diagnostics) {
    struct update *update = rule_registry_begin(registry, at, origin);
    update->message = json_incref(message);
    if (!read_operation(&(struct reading){registry, update, message, diagnostics})) {
        rule_registry_abandon(registry, update);
        return NULL;
    }
    if (diagnostics->warnings)
        update->warnings = arena_printf(update->arena, "%s", buffer_string(&diagnostics->text));
    rule_registry_commit(registry, update);
    return update;
}
