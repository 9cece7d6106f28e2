#include "patterns/data/catalog.h"

#include <glib.h>
#include <stdlib.h>

#include "patterns/data/rows.h"

struct catalog {
    struct schema *schema;
    GPtrArray *variables;
    GHashTable *by_name[2]; /* The second is for rules. */
    GHashTable *by_id;      /* Params and tables. A rule's id is its name. */
    size_t *automaton_bytes;
};

struct catalog *catalog_new(void) {
    struct catalog *catalog = alloc_bytes(sizeof *catalog);
    *catalog = (struct catalog){
        schema_new(),
        g_ptr_array_new(),
        {g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)},
        g_hash_table_new(g_str_hash, g_str_equal),
        g_rc_box_alloc0(sizeof(size_t))};
    return catalog;
}

void catalog_free(struct catalog *catalog) {
    if (!catalog) return;
    catalog_truncate(catalog, 0);
    g_ptr_array_unref(catalog->variables);
    g_hash_table_unref(catalog->by_name[0]);
    g_hash_table_unref(catalog->by_name[1]);
    g_hash_table_unref(catalog->by_id);
    g_rc_box_release(catalog->automaton_bytes);
    schema_free(catalog->schema);
    free(catalog);
}

struct schema *catalog_schema(const struct catalog *catalog) {
    return catalog->schema;
}

struct schema *catalog_swap_schema(struct catalog *catalog, struct schema *schema) {
    struct schema *before = catalog->schema;
    catalog->schema = schema;
    return before;
}

size_t *catalog_automaton_bytes(const struct catalog *catalog) {
    return catalog->automaton_bytes;
}

uint32_t catalog_size(const struct catalog *catalog) {
    return catalog->variables->len;
}

const struct variable *catalog_at(const struct catalog *catalog, uint32_t index) {
    return g_ptr_array_index(catalog->variables, index);
}

const struct variable *catalog_find(const struct catalog *catalog, const char *name, bool is_rule) {
    return g_hash_table_lookup(catalog->by_name[is_rule], name);
}

const struct variable *catalog_find_id(const struct catalog *catalog, const char *id, bool is_rule) {
    return g_hash_table_lookup(is_rule ? catalog->by_name[true] : catalog->by_id, id);
}

static void set_name(GHashTable *by_name, const char *name, const struct variable *variable) {
    if (variable) {
        g_hash_table_replace(by_name, (char *)variable->name, (void *)variable);
    } else {
        g_hash_table_remove(by_name, name);
    }
}

/* Catalogs that are given the same variables in the same order agree on the ids. */
const struct variable *catalog_add(struct catalog *catalog, const struct variable *model) {
    struct variable *variable = alloc_bytes(sizeof *variable);
    bool is_table = model->kind == VARIABLE_TABLE, is_rule = model->kind == VARIABLE_RULE;
    *variable = (struct variable){.name = alloc_string(model->name),
                                  .id = catalog_find_id(catalog, model->name, is_rule)
                                            ? g_strdup_printf("%s#%u", model->name, catalog_size(catalog))
                                            : g_strdup(model->name),
                                  .kind = model->kind,
                                  .index = catalog_size(catalog),
                                  .type = model->type,
                                  .key_field = is_table ? alloc_string(model->key_field) : NULL,
                                  .rows = is_table ? rows_new(model->has_ranges) : NULL,
                                  .has_ranges = model->has_ranges,
                                  .is_removed = model->is_removed,
                                  .replaces = catalog_find(catalog, model->name, is_rule)};
    g_ptr_array_add(catalog->variables, variable);
    if (!is_rule) g_hash_table_replace(catalog->by_id, (char *)variable->id, variable);
    if (!model->is_removed) set_name(catalog->by_name[is_rule], variable->name, variable);
    return variable;
}

void catalog_remove(struct catalog *catalog, const struct variable *variable) {
    bool is_rule = variable->kind == VARIABLE_RULE;
    const struct variable *earlier = variable->replaces;
    ((struct variable *)variable)->is_removed = true;
    if (catalog_find(catalog, variable->name, is_rule) == variable)
        set_name(catalog->by_name[is_rule], variable->name, earlier && !earlier->is_removed ? earlier : NULL);
}

const struct variable *catalog_bind(struct catalog *catalog, const char *name,
                                    const struct variable *variable) {
    const struct variable *before = catalog_find(catalog, name, false);
    set_name(catalog->by_name[false], name, variable);
    return before;
}

const struct variable *catalog_rule(struct catalog *catalog, const char *name) {
    const struct variable *known = catalog_find(catalog, name, true);
    return known ? known : catalog_add(catalog, &(struct variable){.name = name, .kind = VARIABLE_RULE});
}

void catalog_truncate(struct catalog *catalog, uint32_t size) {
    while (catalog_size(catalog) > size) {
        struct variable *variable = g_ptr_array_remove_index(catalog->variables, catalog_size(catalog) - 1);
        catalog_remove(catalog, variable);
        if (variable->kind != VARIABLE_RULE) g_hash_table_remove(catalog->by_id, variable->id);
        rows_free(variable->rows);
        free((char *)variable->name);
        g_free((char *)variable->id);
        free((char *)variable->key_field);
        free(variable);
    }
}

const char *variable_kind_name(enum variable_kind kind) {
    static const char *const names[] = {"param", "set", "table", "rule"};
    return names[kind];
}
