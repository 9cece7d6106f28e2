#include "cep/rules/declarations.h"

#include "cep/rules/registry_state.h"

void rule_add_named(const struct rule *rule, GHashTable *named) {
    for (size_t i = 0; i < rule->read_count; i++)
        g_hash_table_insert(named, (void *)rule->reads[i], (void *)rule);
    for (size_t i = 0; i < rule->ir->action_count; i++) {
        const struct variable *target = rule->ir->actions[i].variable;
        if (target->kind != VARIABLE_RULE) g_hash_table_insert(named, (void *)target, (void *)rule);
    }
    if (rule->expected) g_hash_table_insert(named, (void *)rule->expected, (void *)rule);
}

GHashTable *named_after(const struct rule_registry *registry, const struct rule_changes *changes) {
    GHashTable *named = g_hash_table_new(NULL, NULL), *replaced = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < changes->deleted_count; i++)
        g_hash_table_add(replaced, (char *)changes->deleted[i]);
    for (size_t i = 0; changes->put && i < changes->put->count; i++) {
        g_hash_table_add(replaced, (char *)changes->put->rules[i]->ir->name);
        rule_add_named(changes->put->rules[i], named);
    }
    for (size_t i = 0; i < registry->active_rules->count; i++) {
        const struct member *member = &registry->active_rules->members[i];
        if (!member->retiring && !g_hash_table_contains(replaced, member->rule->ir->name))
            rule_add_named(member->rule, named);
    }
    g_hash_table_unref(replaced);
    return named;
}

bool has_table_source(const struct rule_registry *registry, const char *name) {
    for (size_t i = 0; i < registry->spec->table_count; i++) {
        if (strcmp(registry->spec->tables[i].name, name) == 0) return true;
    }
    return false;
}

/* The variable whose name the declaration takes, unless an earlier update has removed it. */
static const struct variable *replaced_by(const struct declaration *declaration) {
    const struct variable *replaced = declaration->variable->replaces;
    return replaced && !replaced->is_removed ? replaced : NULL;
}

static void check_removal(const struct rule_registry *registry, const struct variable *variable,
                          GHashTable *named, struct diagnostics *diagnostics) {
    const struct rule *rule = g_hash_table_lookup(named, variable);
    if (rule) {
        diagnose_plain(
            diagnostics,
            "`$%s` cannot be removed while the rule `%s` names it; change or delete that rule first",
            variable->name, rule->ir->name);
    } else if (has_table_source(registry, variable->name)) {
        diagnose_plain(diagnostics, "`$%s` cannot be removed while the config has it under `tables`",
                       variable->name);
    }
}

/* A table with a source gets a new key only at a start, which reads the source before any event. */
static void check_replacement(const struct rule_registry *registry, const struct declaration *declaration,
                              GHashTable *named, struct diagnostics *diagnostics) {
    const struct variable *old = replaced_by(declaration), *new = declaration->variable;
    const struct rule *rule = g_hash_table_lookup(named, old);
    const char *what = old->kind != new->kind ? "kind" : old->kind == VARIABLE_TABLE ? "key" : "type";
    if (rule) {
        diagnose_error(
            diagnostics, declaration->source, declaration->name_span,
            "`$%s` is already a %s, and cannot get another %s while the rule `%s` names it\nchange or "
            "delete that rule too, or choose another name",
            old->name, variable_kind_name(old->kind), what, rule->ir->name);
    } else if (has_table_source(registry, old->name) && (old->kind != new->kind || registry->is_live)) {
        diagnose_error(diagnostics, declaration->source, declaration->name_span,
                       "`$%s` cannot get another %s while its rows come from the config's `tables`\n%s",
                       old->name, what,
                       old->kind != new->kind
                           ? "remove it there first"
                           : "change it in the rule files and restart weir, which reads the rows again");
    }
}

static GHashTable *named_in(const struct active_rules *active_rules) {
    GHashTable *named = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < active_rules->count; i++) rule_add_named(active_rules->members[i].rule, named);
    return named;
}

/* Rules are read again while weir runs, and the config is not. So of two files that are changed together, a
 * rule could come before its table's source. */
static void check_new_readers(const struct rule_registry *registry, const struct ruleset *put,
                              struct diagnostics *diagnostics) {
    const struct job_spec *spec = registry->spec;
    if (!put || !registry->is_live || !spec->config_has_table) return;
    GHashTable *seen = named_in(registry->active_rules);
    for (const struct rule *const *rule = put->rules; rule < put->rules + put->count; rule++) {
        for (size_t i = 0; i <= (*rule)->read_count; i++) {
            const struct variable *table = i < (*rule)->read_count ? (*rule)->reads[i] : (*rule)->expected;
            if (!table || !table->rows || !g_hash_table_add(seen, (void *)table) ||
                has_table_source(registry, table->name) ||
                !spec->config_has_table(spec->config_path, table->name))
                continue;
            diagnose_error(diagnostics, (*rule)->source, (*rule)->ir->name_span,
                           "this rule would find `$%s` empty, since the config has gained its source while "
                           "weir runs\n%s to load it",
                           table->name, spec->cluster.name ? "use `weir submit`" : "restart weir");
        }
    }
    g_hash_table_unref(seen);
}

void declarations_check(const struct rule_registry *registry, const struct rule_changes *changes,
                        struct diagnostics *diagnostics) {
    GHashTable *named = named_after(registry, changes), *removed = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < changes->removed_count; i++) {
        if (g_hash_table_add(removed, (void *)changes->removed[i]))
            check_removal(registry, changes->removed[i], named, diagnostics);
    }
    for (size_t i = 0; changes->put && i < changes->put->declaration_count; i++) {
        const struct declaration *declaration = &changes->put->declarations[i];
        if (replaced_by(declaration)) check_replacement(registry, declaration, named, diagnostics);
        if (g_hash_table_contains(removed, declaration->variable))
            diagnose_error(diagnostics, declaration->source, declaration->name_span,
                           "`$%s` is both declared and removed", declaration->variable->name);
    }
    g_hash_table_unref(removed);
    g_hash_table_unref(named);
    check_new_readers(registry, changes->put, diagnostics);
}

/* A declaration gives its value only when it is new, so putting a text again undoes no `set`. */
static void declare(struct rule_registry *registry, struct update *update,
                    const struct declaration *declaration) {
    struct text text = source_slice(declaration->source, declaration->span);
    if (text_is(text, rule_registry_declaration(registry, declaration->variable))) return;
    rule_registry_set_declaration(registry, declaration->variable, text);
    if (declaration->variable->kind != VARIABLE_TABLE)
        update_add_edit(update, declaration->variable, declaration->values, declaration->value_count);
}

static void remove_variable(struct rule_registry *registry, const struct variable *variable,
                            GHashTable *unnamed) {
    catalog_remove(registry->catalog, variable);
    g_hash_table_remove(registry->declared, variable);
    g_hash_table_add(unnamed, (void *)variable);
}

static void clear(struct update *update, const struct variable *variable) {
    struct edit *edit =
        update_add_edit(update, variable, (struct value[]){value_null()}, variable->kind == VARIABLE_PARAM);
    if (variable->kind == VARIABLE_TABLE) edit->row.edition = edition_new((struct row_paging){0});
}

/* Its rows may be meant to come from updates, or its source may be yet to be written into the config. */
static void warn_of_empty_table(const struct rule_registry *registry, const struct variable *table,
                                const struct rule *reader) {
    log_write(&registry->spec->log, LOG_WARNING,
              "the rule %s reads the new table $%s, which starts empty, since the running config gives it no "
              "source",
              reader->ir->name, table->name);
}

void declarations_apply(struct rule_registry *registry, struct update *update,
                        const struct rule_changes *changes) {
    GHashTable *before = named_in(registry->active_rules), *after = named_in(update->active_rules);
    for (size_t i = 0; i < changes->removed_count; i++)
        remove_variable(registry, changes->removed[i], before);
    for (size_t i = 0; changes->put && i < changes->put->declaration_count; i++) {
        const struct declaration *declaration = &changes->put->declarations[i];
        if (replaced_by(declaration)) remove_variable(registry, replaced_by(declaration), before);
        declare(registry, update, declaration);
        const struct variable *variable = declaration->variable;
        const struct rule *reader = g_hash_table_lookup(after, variable);
        if (registry->is_live && reader && variable->rows && variable->index >= update->catalog_size)
            warn_of_empty_table(registry, variable, reader);
    }
    for (uint32_t i = 0; i < catalog_size(registry->catalog); i++) {
        const struct variable *variable = catalog_at(registry->catalog, i);
        if (variable->is_removed && g_hash_table_contains(before, variable) &&
            !g_hash_table_contains(after, variable))
            clear(update, variable);
    }
    g_hash_table_unref(before);
    g_hash_table_unref(after);
}
