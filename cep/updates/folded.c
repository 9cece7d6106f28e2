#include "cep/updates/folded.h"

#include <unistd.h>

#include "cep/updates/row.h"
#include "connectors/file/records.h"
#include "connectors/format/cells.h"
#include "patterns/compile/ruleset.h"

/* A rule, a param or a table. */
struct item {
    char *text;
    bool is_disabled;                /* In a rule's text. */
    const struct variable *variable; /* NULL for a rule. */
    json_t *setting;                 /* The last `set`, `enable`, `disable` or `load` that counts, or NULL. */
    GHashTable *rows;                /* A table's since then, as JSON by key. One that is deleted is NULL. */
};

struct folded {
    struct catalog *catalog;
    GTree *rules, *declarations; /* Items by name. */
    GHashTable *removed_in;      /* The last line that has removed or retyped each name. */
};

static void free_item(void *self) {
    struct item *item = self;
    g_free(item->text);
    json_decref(item->setting);
    if (item->rows) g_hash_table_unref(item->rows);
    g_free(item);
}

static int by_name(const void *left, const void *right, void *unused) {
    (void)unused;
    return strcmp(left, right);
}

struct folded *folded_new(void) {
    struct folded *folded = g_new(struct folded, 1);
    *folded = (struct folded){catalog_new(), g_tree_new_full(by_name, NULL, g_free, free_item),
                              g_tree_new_full(by_name, NULL, g_free, free_item),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return folded;
}

void folded_free(struct folded *folded) {
    g_tree_unref(folded->rules);
    g_tree_unref(folded->declarations);
    g_hash_table_unref(folded->removed_in);
    catalog_free(folded->catalog);
    g_free(folded);
}

/* ---- Adding. */

/* Without any `$`. It is empty for anything but a string. */
static const char *name_in(const json_t *json) {
    const char *name = json_string_value(json);
    return name ? name + (*name == '$') : "";
}

static const char *member_of(const json_t *message, const char *member) {
    return name_in(json_object_get(message, member));
}

static const char *variable_of(const json_t *message) {
    return member_of(message, json_object_get(message, "param") ? "param" : "table");
}

static struct item *item_of(GTree *items, const char *name) {
    struct item *item = g_tree_lookup(items, name);
    if (!item) g_tree_insert(items, g_strdup(name), item = g_new0(struct item, 1));
    return item;
}

static void set_text(struct item *item, struct text text) {
    g_free(item->text);
    item->text = g_strndup(text.data, text.size);
}

/* Accepts a NULL item or message. */
static void set_setting(struct item *item, json_t *message) {
    if (!item) return;
    json_decref(item->setting);
    item->setting = json_incref(message);
    if (item->rows) g_hash_table_remove_all(item->rows);
}

static void remove_variable(struct folded *folded, const char *name, uint64_t line) {
    const struct item *item = g_tree_lookup(folded->declarations, name);
    if (item) catalog_remove(folded->catalog, item->variable);
    g_hash_table_insert(folded->removed_in, g_strdup(name), GSIZE_TO_POINTER(line));
    g_tree_remove(folded->declarations, name);
}

static void declare(struct folded *folded, const struct declaration *declaration, uint64_t line) {
    const struct variable *variable = declaration->variable;
    struct text text = source_slice(declaration->source, declaration->span);
    struct item *item = g_tree_lookup(folded->declarations, variable->name);
    if (item && item->variable != variable) remove_variable(folded, variable->name, line);
    item = item_of(folded->declarations, variable->name);
    item->variable = variable;
    if (!variable->rows && item->text && !text_is(text, item->text)) set_setting(item, NULL);
    if (variable->rows && !item->rows)
        item->rows = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free);
    set_text(item, text);
}

static void put_rule(struct folded *folded, const struct rule_ir *rule) {
    struct item *item = item_of(folded->rules, rule->name);
    if (item->is_disabled != rule->disabled) set_setting(item, NULL);
    item->is_disabled = rule->disabled;
    set_text(item, source_slice(rule->source, rule->span));
}

static void put(struct folded *folded, const json_t *message, uint64_t line) {
    const json_t *deleted = json_object_get(message, "delete"), *removed = json_object_get(message, "remove");
    const char *source = json_string_value(json_object_get(message, "source"));
    for (size_t i = 0; i < json_array_size(deleted); i++)
        g_tree_remove(folded->rules, name_in(json_array_get(deleted, i)));
    for (size_t i = 0; i < json_array_size(removed); i++)
        remove_variable(folded, name_in(json_array_get(removed, i)), line);
    struct ruleset *parsed = ruleset_new(folded->catalog);
    struct diagnostics unheard = {.is_restoring = true};
    ruleset_parse(parsed, &(struct source){"history", text_of(source ? source : "")}, &unheard);
    for (size_t i = 0; i < parsed->declaration_count; i++) declare(folded, &parsed->declarations[i], line);
    for (size_t i = 0; ruleset_parsed_at(parsed, i); i++) put_rule(folded, ruleset_parsed_at(parsed, i));
    diagnostics_fini(&unheard);
    ruleset_free(parsed);
}

/* Of a row, or of a key that stands alone. NULL if it has none. */
static GBytes *key_of(const struct variable *table, const json_t *row, bool is_untyped) {
    struct buffer key = {0}, cells = {0};
    struct error err;
    if (!json_is_object(row)) value_write_plain(&key, value_from_json(row));
    bool ok = json_is_object(row) ? row_from_json(table, row, is_untyped, &key, &cells, &err)
                                  : row && row_key_settle(table, &key, &err);
    GBytes *bytes = ok ? g_bytes_new(key.data, key.size) : NULL;
    buffer_fini(&key);
    buffer_fini(&cells);
    return bytes;
}

static void change_row(const struct item *table, const json_t *message) {
    const json_t *row = json_object_get(message, "row");
    GBytes *key = table && table->rows
                      ? key_of(table->variable, row ? row : json_object_get(message, "key"), false)
                      : NULL;
    if (key) g_hash_table_replace(table->rows, key, row ? json_dumps(row, JSON_COMPACT) : NULL);
}

bool folded_outdates(const struct folded *folded, const json_t *message, uint64_t line) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(folded->removed_in, variable_of(message))) > line;
}

void folded_add(struct folded *folded, json_t *message, uint64_t line) {
    if (folded_outdates(folded, message, line)) return;
    struct text op = text_of(member_of(message, "op"));
    const char *rule = member_of(message, "rule");
    if (text_is(op, "put")) {
        put(folded, message, line);
    } else if (text_is(op, "remove")) {
        remove_variable(folded, variable_of(message), line);
    } else if (text_is(op, "delete") && *rule) {
        g_tree_remove(folded->rules, rule);
    } else if (*rule) {
        set_setting(g_tree_lookup(folded->rules, rule), message);
    } else if (text_is(op, "set") || text_is(op, "load")) {
        set_setting(g_tree_lookup(folded->declarations, variable_of(message)), message);
    } else {
        change_row(g_tree_lookup(folded->declarations, variable_of(message)), message);
    }
}

/* ---- Writing. */

static void write_line(FILE *out, struct text line) {
    fwrite(line.data, 1, line.size, out);
    fputc('\n', out);
}

static bool copy_unchanged_rows(const struct item *table, const char *path, FILE *out, struct error *err) {
    struct records records;
    struct text text;
    enum record_result result = records_open(&records, path, NULL, NULL, err) ? RECORD_READ : RECORD_FAILED;
    while (result != RECORD_FAILED && (result = records_await(&records, &text, err)) != RECORD_END) {
        if (result != RECORD_READ) continue;
        json_t *row = row_parse(text, err);
        g_autoptr(GBytes) key = key_of(table->variable, row, cells_are_marked(text));
        if (key && !g_hash_table_contains(table->rows, key)) write_line(out, text);
        json_decref(row);
    }
    records_close(&records);
    return result == RECORD_END;
}

static void write_changed_row(void *key, void *row, void *out) {
    (void)key;
    if (row) write_line(out, text_of(row));
}

/* `loaded` is the file that its rows were changed from, or NULL. */
static bool write_rows(const struct item *table, const char *loaded, const char *path, struct error *err) {
    FILE *out = fopen(path, "we");
    if (!out) return error_from_errno(err, "writing %s", path);
    bool ok = !loaded || copy_unchanged_rows(table, loaded, out, err);
    g_hash_table_foreach(table->rows, write_changed_row, out);
    ok = ok &&
         ((!fflush(out) && !ferror(out) && !fsync(fileno(out))) || error_from_errno(err, "writing %s", path));
    fclose(out);
    return ok;
}

struct writing {
    const char *folder, *prefix;
    struct buffer source;
    json_t *settings;
    struct error *err;
    bool has_failed;
};

/* A version of a table that is no longer kept stays named, so that a replay says that it lacks it. */
static gboolean write_item(void *name, void *self, void *context) {
    struct writing *writing = context;
    const struct item *item = self;
    buffer_printf(&writing->source, "%s\n", item->text);
    const char *file = json_string_value(json_object_get(item->setting, "file"));
    g_autofree char *loaded = file ? g_build_filename(writing->folder, file, NULL) : NULL;
    if (item->rows && g_hash_table_size(item->rows) && !(loaded && access(loaded, F_OK))) {
        g_autofree char *new_file = g_strconcat(writing->prefix, name, ".jsonl", NULL);
        g_autofree char *path = g_build_filename(writing->folder, new_file, NULL);
        writing->has_failed = !write_rows(item, loaded, path, writing->err);
        json_array_append_new(writing->settings,
                              json_pack("{ss ss ss}", "op", "load", "table", name, "file", new_file));
    } else if (item->setting) {
        json_object_del(item->setting, "at");
        json_array_append(writing->settings, item->setting);
    }
    return writing->has_failed;
}

/* A `put` may have an empty source if it has `delete`. */
bool folded_write(const struct folded *folded, const char *folder, const char *prefix, json_t *messages,
                  struct error *err) {
    struct writing writing = {folder, prefix, {0}, json_array(), err, false};
    g_tree_foreach(folded->declarations, write_item, &writing);
    g_tree_foreach(folded->rules, write_item, &writing);
    json_array_append_new(
        messages, json_pack("{ss ss s[]}", "op", "put", "source", buffer_string(&writing.source), "delete"));
    json_array_extend(messages, writing.settings);
    json_decref(writing.settings);
    buffer_fini(&writing.source);
    return !writing.has_failed;
}
