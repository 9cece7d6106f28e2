#include "cep/state/saved_rules.h"

#include <inttypes.h>
#include <jansson.h>

#include "cep/tables/shards.h"

/* ---- Saving. */

struct saver {
    const struct rule_registry *registry;
    uint64_t edit_count;
    struct buffer *out;
    GHashTable *rules; /* One more than the number of each that has been written. */
};

static void save_active_rules(struct saver *saver, const struct active_rules *active_rules) {
    wire_put(saver->out, active_rules != NULL);
    if (!active_rules) return;
    wire_put(saver->out, active_rules->count);
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        guint known = GPOINTER_TO_UINT(g_hash_table_lookup(saver->rules, member->rule));
        wire_put(saver->out, member->serial);
        wire_put(saver->out, member->retiring);
        wire_put(saver->out, known);
        if (known) continue;
        g_hash_table_insert(saver->rules, (void *)member->rule,
                            GUINT_TO_POINTER(g_hash_table_size(saver->rules) + 1));
        rule_save(saver->out, member->rule);
    }
}

/* The rows of a partitioned table's edition are in parts of their own, one from each host. This names them by
 * their place among the pending edits. */
struct place {
    char text[24];
};

static struct place place_of(uint64_t edit) {
    struct place place;
    snprintf(place.text, sizeof place.text, "%" PRIu64, edit);
    return place;
}

static bool is_partitioned(const struct rule_registry *registry, const struct variable *variable) {
    return variable->rows && shards_find(registry->setup->shards, variable->id) >= 0;
}

static void save_table(const struct variable *table, event_time done, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, "table");
    variable_save(out, table);
    rows_visit(table->rows, done, row_save, out);
}

void saved_rules_write_shards(const struct rule_registry *registry, event_time done,
                              struct checkpoint *checkpoint) {
    for (uint32_t i = 0; i < catalog_size(registry->catalog); i++) {
        if (is_partitioned(registry, catalog_at(registry->catalog, i)))
            save_table(catalog_at(registry->catalog, i), done, checkpoint);
    }
    uint64_t edit_count = 0;
    for (const GList *link = registry->pending.head; link; link = link->next) {
        const struct update *update = link->data;
        for (const struct edit *edit = update->edits; edit < update->edits + update->edit_count;
             edit++, edit_count++) {
            if (!edit->row.edition || !is_partitioned(registry, edit->variable)) continue;
            struct buffer *out = checkpoint_add(checkpoint, "edition");
            variable_save(out, edit->variable);
            wire_put_string(out, place_of(edit_count).text);
            edition_visit(edit->row.edition, row_save, out);
        }
    }
}

static void save_update(struct saver *saver, const struct update *update) {
    struct buffer *out = saver->out;
    char *message = update->message ? json_dumps(update->message, JSON_COMPACT) : NULL;
    wire_put_signed(out, update->time);
    wire_put(out, (uint64_t)update->may_drop | (uint64_t)update->is_quiet << 1 |
                      (uint64_t)update->is_announced << 2);
    wire_put_string(out, update->origin);
    wire_put_string(out, message ? message : "");
    free(message);
    wire_put_text(out, buffer_text(&update->merged));
    save_active_rules(saver, update->active_rules);
    wire_put(out, update->edit_count);
    for (const struct edit *edit = update->edits; edit < update->edits + update->edit_count; edit++) {
        struct place place = place_of(saver->edit_count++);
        edit_save(out, edit, is_partitioned(saver->registry, edit->variable) ? place.text : NULL);
    }
}

void saved_rules_write(const struct rule_registry *registry, event_time done, struct checkpoint *checkpoint) {
    struct saver saver = {registry, 0, checkpoint_add(checkpoint, "rules"), g_hash_table_new(NULL, NULL)};
    wire_put(saver.out, catalog_size(registry->catalog));
    for (uint32_t i = 0; i < catalog_size(registry->catalog); i++) {
        const struct variable *variable = catalog_at(registry->catalog, i);
        const char *declaration = g_hash_table_lookup(registry->declared, variable);
        variable_save_model(saver.out, variable);
        wire_put_string(saver.out, declaration ? declaration : "");
        if (variable->rows && !is_partitioned(registry, variable)) save_table(variable, done, checkpoint);
    }
    saved_rules_write_shards(registry, done, checkpoint);
    save_active_rules(&saver, registry->in_force->active_rules);
    for (const GList *link = registry->pending.head; link; link = link->next) save_update(&saver, link->data);
    g_hash_table_unref(saver.rules);
}

/* ---- Loading. */

struct loader {
    struct rule_registry *registry;
    const struct checkpoint *checkpoint;
    struct wire wire;
    GPtrArray *rules;
    GHashTable *slots; /* One more than the slot of each serial. */
};

static void load_catalog(struct loader *loader) {
    struct wire *wire = &loader->wire;
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct variable model = variable_load_model(wire);
        const char *declaration = wire_get_string(wire);
        if (!wire_expect(wire, model.is_removed || !catalog_find(loader->registry->catalog, model.name,
                                                                 model.kind == VARIABLE_RULE)))
            return;
        const struct variable *variable = catalog_add(loader->registry->catalog, &model);
        if (*declaration)
            g_hash_table_insert(loader->registry->declared, (void *)variable, g_strdup(declaration));
    }
}

static const struct rule *load_rule(struct loader *loader) {
    uint64_t known = wire_get(&loader->wire);
    if (known)
        return wire_expect(&loader->wire, known <= loader->rules->len)
                   ? g_ptr_array_index(loader->rules, known - 1)
                   : NULL;
    const struct rule *rule = rule_load(&loader->wire, loader->registry->catalog, loader->checkpoint->format);
    if (rule) g_ptr_array_add(loader->rules, (void *)rule);
    return rule;
}

/* A serial must stand for one version throughout, and once in a list of active rules. */
static bool load_member(struct loader *loader, struct member *member, GHashTable *seen) {
    uint64_t serial = wire_get(&loader->wire);
    bool retiring = wire_get(&loader->wire);
    const struct rule *rule = load_rule(loader);
    void *name = GUINT_TO_POINTER(serial);
    if (!rule || !wire_expect(&loader->wire, serial && serial < INT32_MAX && g_hash_table_add(seen, name)))
        return false;
    const struct member *earlier = g_hash_table_lookup(loader->slots, name);
    *member = (struct member){.rule = rule,
                              .slot = earlier ? earlier->slot : g_hash_table_size(loader->slots),
                              .serial = (uint32_t)serial,
                              .retiring = retiring};
    if (!earlier) g_hash_table_insert(loader->slots, name, g_memdup2(member, sizeof *member));
    loader->registry->serial_count = MAX(loader->registry->serial_count, member->serial);
    return wire_expect(&loader->wire, !earlier || earlier->rule->version == rule->version);
}

static void load_active_rules(struct loader *loader, struct update *update) {
    if (!wire_get(&loader->wire)) return;
    size_t count = wire_get_count(&loader->wire);
    struct active_rules *active_rules = arena_alloc(update->arena, sizeof *active_rules);
    GHashTable *seen = g_hash_table_new(NULL, NULL);
    active_rules->members = arena_alloc(update->arena, count * sizeof *active_rules->members);
    while (active_rules->count < count &&
           load_member(loader, &active_rules->members[active_rules->count], seen))
        active_rules->count++;
    g_hash_table_unref(seen);
    wire_expect(&loader->wire, active_rules_arrange(active_rules, catalog_size(loader->registry->catalog),
                                                    arena_alloc(update->arena, count)));
    update_take_active_rules(update, active_rules);
}

static void load_edit(struct loader *loader, struct update *update) {
    const char *place = edit_load(&loader->wire, loader->registry, update);
    struct wire wire;
    for (size_t cursor = 0; place && checkpoint_next(loader->checkpoint, "edition", &cursor, &wire);) {
        const struct edit *edit = &update->edits[update->edit_count - 1];
        if (variable_load(&wire, loader->registry->catalog) == edit->variable &&
            strcmp(wire_get_string(&wire), place) == 0)
            rows_load(&wire, loader->registry, edit->variable, edit->row.edition);
        wire_expect(&loader->wire, !wire.failed);
    }
}

static void load_update(struct loader *loader) {
    struct wire *wire = &loader->wire;
    event_time time = wire_get_signed(wire);
    uint64_t flags = wire_get(wire);
    struct update *update = rule_registry_begin(loader->registry, time, wire_get_string(wire));
    update->at = time;
    update->is_restored = true;
    update->may_drop = flags & 1;
    update->is_quiet = flags & 2;
    update->is_announced = flags & 4;
    update->message = json_loads(wire_get_string(wire), JSON_ALLOW_NUL, NULL);
    if (loader->checkpoint->format > 2) buffer_add_text(&update->merged, wire_get_text(wire));
    wire_expect(wire, time < TIME_MAX);
    load_active_rules(loader, update);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) load_edit(loader, update);
    rule_registry_commit(loader->registry, update);
}

/* A table has a part for each of its shards. */
static bool load_tables(struct rule_registry *registry, const struct checkpoint *checkpoint,
                        struct update *update) {
    struct wire wire = {0};
    for (size_t cursor = 0; !wire.failed && checkpoint_next(checkpoint, "table", &cursor, &wire);) {
        const struct variable *table = variable_load(&wire, registry->catalog);
        if (!table || !wire_expect(&wire, table->kind == VARIABLE_TABLE)) break;
        if (table->is_removed && !wire_has_more(&wire)) continue;
        size_t at = 0;
        while (at < update->edit_count && update->edits[at].variable != table) at++;
        if (at == update->edit_count) update_add_edit(update, table, NULL, 0)->row.edition = edition_new();
        rows_load(&wire, registry, table, update->edits[at].row.edition);
    }
    return !wire.failed;
}

bool saved_rules_read(struct rule_registry *registry, const struct checkpoint *checkpoint,
                      struct error *err) {
    struct loader loader = {registry,
                            checkpoint,
                            {{"", 0}, true},
                            g_ptr_array_new_with_free_func((GDestroyNotify)rule_release),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    checkpoint_next(checkpoint, "rules", &(size_t){0}, &loader.wire);
    load_catalog(&loader);
    struct update *first = rule_registry_begin(registry, TIME_MIN, "the checkpoint");
    first->is_restored = true;
    load_active_rules(&loader, first);
    wire_expect(&loader.wire, first->active_rules && load_tables(registry, checkpoint, first));
    rule_registry_commit(registry, first);
    while (wire_has_more(&loader.wire)) load_update(&loader);
    g_hash_table_unref(loader.slots);
    g_ptr_array_unref(loader.rules);
    return !loader.wire.failed || checkpoint_unreadable(checkpoint, "rules", err);
}

void saved_rules_add_streams(struct setup *setup, const struct checkpoint *checkpoint) {
    struct wire wire;
    if (!checkpoint_next(checkpoint, "streams", &(size_t){0}, &wire)) return;
    size_t inputs = wire_get_count(&wire);
    for (wire_get(&wire); inputs && !wire.failed; inputs--) {
        const char *name = wire_get_string(&wire);
        if (!setup_find_stream(setup, name)) setup_stream(setup, name)->is_gone = true;
    }
}

uint32_t *saved_rules_map_streams(struct rule_registry *registry, const struct checkpoint *checkpoint,
                                  struct arena *arena, size_t *count) {
    struct wire wire = {{"", 0}, true};
    checkpoint_next(checkpoint, "streams", &(size_t){0}, &wire);
    size_t inputs = wire_get_count(&wire);
    *count = wire_get_count(&wire);
    uint32_t *numbers = arena_alloc(arena, *count * sizeof *numbers);
    for (size_t i = 0; i < *count; i++) {
        const char *name = wire_get_string(&wire);
        const struct stream *stream = i < inputs ? setup_find_stream(registry->setup, name) : NULL;
        const struct variable *rule = i < inputs ? NULL : catalog_find(registry->catalog, name, true);
        numbers[i] = stream ? stream->index
                     : rule ? (uint32_t)registry->setup->stream_count + rule->index
                            : UINT32_MAX;
    }
    return numbers;
}
