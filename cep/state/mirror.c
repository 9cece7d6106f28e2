#include "cep/state/mirror.h"

#include "cep/state/edits.h"
#include "streams/checkpoint/checkpoint.h"

void mirror_write_fields(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out) {
    const struct schema *schema = catalog_schema(registry->catalog);
    wire_put(out, schema_size(schema) - mirror->fields);
    for (; mirror->fields < schema_size(schema); mirror->fields++) {
        const struct field *field = schema_field(schema, mirror->fields);
        wire_put(out, field->slot);
        wire_put(out, field->segment_count);
        for (const struct segment *segment = field->segments;
             segment < field->segments + field->segment_count; segment++) {
            wire_put(out, segment->name ? 0 : 1 + (uint64_t)segment->index);
            if (segment->name) wire_put_string(out, segment->name);
        }
    }
}

void mirror_read_fields(struct rule_registry *registry, struct wire *wire) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        uint64_t slot = wire_get(wire);
        struct path path = {.count = wire_get_count(wire)};
        if (!wire_expect(wire, path.count <= PATH_SEGMENTS_MAX)) return;
        for (size_t i = 0; i < path.count; i++) {
            uint64_t index = wire_get(wire);
            path.segments[i] = index ? (struct segment){NULL, (uint32_t)(index - 1)}
                                     : (struct segment){wire_get_string(wire), 0};
        }
        wire_expect(wire, schema_add(catalog_schema(registry->catalog), &path)->slot == slot);
    }
}

/* By serial. Most of a list of active rules is as in the one before, and so needs no text. */
static GHashTable *rules_of(const struct active_rules *active_rules) {
    GHashTable *rules = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; active_rules && i < active_rules->count; i++)
        g_hash_table_insert(rules, GUINT_TO_POINTER(active_rules->members[i].serial),
                            (void *)active_rules->members[i].rule);
    return rules;
}

static void write_active_rules(struct buffer *out, const struct active_rules *active_rules,
                               const struct active_rules *before) {
    GHashTable *known = rules_of(before);
    wire_put(out, active_rules->count);
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        bool is_new = g_hash_table_lookup(known, GUINT_TO_POINTER(member->serial)) != member->rule;
        wire_put(out, member->serial);
        wire_put(out, member->slot);
        wire_put(out, member->retiring);
        wire_put(out, is_new);
        if (is_new) rule_save(out, member->rule);
    }
    g_hash_table_unref(known);
}

static void read_active_rules(struct rule_registry *registry, struct wire *wire, struct update *update) {
    GHashTable *known = rules_of(registry->active_rules);
    size_t count = wire_get_count(wire);
    struct active_rules *active_rules = arena_alloc(update->arena, sizeof *active_rules);
    active_rules->members = arena_alloc(update->arena, count * sizeof *active_rules->members);
    for (struct member *member = active_rules->members; active_rules->count < count;
         member++, active_rules->count++) {
        member->serial = (uint32_t)wire_get(wire);
        member->slot = (uint32_t)wire_get(wire);
        member->retiring = wire_get(wire);
        bool is_new = wire_get(wire);
        member->rule = is_new ? rule_load(wire, registry->catalog, CHECKPOINT_FORMAT)
                              : g_hash_table_lookup(known, GUINT_TO_POINTER(member->serial));
        if (is_new && member->rule)
            arena_own(update->arena, (void *)member->rule, (void (*)(void *))rule_release);
        if (!wire_expect(wire, member->rule)) break;
    }
    g_hash_table_unref(known);
    wire_expect(wire, active_rules_arrange(active_rules, catalog_size(registry->catalog),
                                           arena_alloc(update->arena, count)));
    update_take_active_rules(update, active_rules);
}

/* NULL if there is none. */
static const struct active_rules *active_rules_before(const struct rule_registry *registry,
                                                      const GList *link) {
    while ((link = link->prev)) {
        if (((const struct update *)link->data)->active_rules)
            return ((const struct update *)link->data)->active_rules;
    }
    return registry->in_force ? registry->in_force->active_rules : NULL;
}

void mirror_write_updates(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out) {
    wire_put(out, catalog_size(registry->catalog) - mirror->variables);
    for (; mirror->variables < catalog_size(registry->catalog); mirror->variables++)
        variable_save_model(out, catalog_at(registry->catalog, mirror->variables));
    const struct active_rules *before = NULL;
    for (const GList *link = rule_registry_pending_after(registry, mirror->updates); link;
         link = link->next) {
        const struct update *update = link->data;
        wire_put_signed(out, update->at);
        wire_put(out, update->active_rules != NULL);
        if (update->active_rules) {
            write_active_rules(out, update->active_rules,
                               before ? before : active_rules_before(registry, link));
            before = update->active_rules;
        }
        wire_put(out, update->edit_count);
        for (size_t i = 0; i < update->edit_count; i++)
            edit_save(out, &update->edits[i], update->edits[i].spool);
    }
    mirror->updates = registry->update_count;
}

static bool read_spool(const struct rule_registry *registry, const struct edit *edit, const char *name,
                       struct error *err) {
    char *path = g_build_filename(registry->setup->state, name, NULL);
    GError *fault = NULL;
    GMappedFile *file = g_mapped_file_new(path, false, &fault);
    struct wire wire = {{0}, !file};
    if (file) {
        wire.rest = (struct text){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
        rows_load(&wire, registry, edit->variable, edit->row.edition);
        g_mapped_file_unref(file);
    }
    if (wire.failed) error_set(err, "reading %s: %s", path, fault ? fault->message : "it is damaged");
    g_clear_error(&fault);
    g_free(path);
    return !wire.failed;
}

bool mirror_read_updates(struct rule_registry *registry, struct wire *wire, struct error *err) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct variable model = variable_load_model(wire);
        if (!wire->failed) catalog_add(registry->catalog, &model);
    }
    bool ok = true;
    while (ok && wire_has_more(wire)) {
        struct update *update = rule_registry_begin(registry, TIME_MIN, "the leader");
        update->at = wire_get_signed(wire);
        if (wire_get(wire)) read_active_rules(registry, wire, update);
        for (size_t count = wire_get_count(wire); ok && count && !wire->failed; count--) {
            const char *spool = edit_load(wire, registry, update);
            if (spool) ok = read_spool(registry, &update->edits[update->edit_count - 1], spool, err);
        }
        rule_registry_commit(registry, update);
    }
    return ok && (!wire->failed || error_set(err, "the leader's updates make no sense here"));
}
