/* A table, and an edition that is not yet in force, have a part from each host that holds some of their rows:
 *
 *     | table | bytes of keys and cells | an edition's place | row log |
 *
 * Format 2 has no count of bytes, and plain rows in place of a log. */
#include "cep/state/saved_tables.h"

#include <inttypes.h>

#include "cep/state/row_log.h"
#include "cep/tables/paging.h"
#include "cep/tables/shards.h"

static const char TABLE_PART[] = "table", EDITION_PART[] = "edition";

struct saved_tables {
    const struct rule_registry *registry;
    /* By a table's rows, or by a pending edition. One that has no log gets a new one at the next checkpoint.
     */
    GHashTable *logs;
};

struct saved_tables *saved_tables_new(const struct rule_registry *registry) {
    struct saved_tables *tables = g_new(struct saved_tables, 1);
    *tables = (struct saved_tables){registry,
                                    g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)row_log_free)};
    return tables;
}

void saved_tables_free(struct saved_tables *tables) {
    if (tables) g_hash_table_unref(tables->logs);
    g_free(tables);
}

struct edition_place edition_place_of(uint64_t edit) {
    struct edition_place place;
    snprintf(place.text, sizeof place.text, "%" PRIu64, edit);
    return place;
}

/* ---- Saving. */

/* A table goes on with the log of its new edition, if a checkpoint has written that. */
static void note_edition(struct saved_tables *tables, const struct edit *edit) {
    void *log = NULL;
    g_hash_table_remove(tables->logs, edit->variable->rows);
    if (g_hash_table_steal_extended(tables->logs, edit->row.edition, NULL, &log))
        g_hash_table_insert(tables->logs, edit->variable->rows, log);
}

static void note_row(struct saved_tables *tables, const struct edit *edit) {
    struct row_log *log = g_hash_table_lookup(tables->logs, edit->variable->rows);
    if (!log || !shards_keep(rule_registry_spec(tables->registry)->shards, edit->variable, edit->row.key))
        return;
    row_log_add(log, edit->row.key, edit->row.cells);
    if (row_log_is_wasteful(log, rows_bytes(edit->variable->rows)))
        g_hash_table_remove(tables->logs, edit->variable->rows);
}

void saved_tables_note(struct saved_tables *tables, const struct update *update) {
    for (const struct edit *edit = update->edits; edit < update->edits + update->edit_count; edit++) {
        if (edit->variable->rows) (edit->row.edition ? note_edition : note_row)(tables, edit);
    }
}

struct writing {
    struct saved_tables *tables;
    const struct job_spec *spec;
    struct checkpoint *checkpoint;
    uint32_t host, part_count;
};

static bool is_ours(const struct writing *writing, const struct variable *variable) {
    return variable->rows && (!writing->host || shards_find(writing->spec->shards, variable->id) >= 0);
}

/* The caller frees it. */
static char *next_label(struct writing *writing) {
    return g_strdup_printf("rows-%u-%u", writing->host, writing->part_count++);
}

static struct row_log *add_log(struct writing *writing, void *owner) {
    g_autofree char *label = next_label(writing);
    struct row_log *log = row_log_new(writing->spec->state, label, writing->checkpoint);
    g_hash_table_insert(writing->tables->logs, owner, log);
    return log;
}

static void write_log(struct writing *writing, void *owner, struct buffer *out) {
    g_autofree char *label = next_label(writing);
    if (!row_log_save(g_hash_table_lookup(writing->tables->logs, owner), label, writing->checkpoint, out))
        g_hash_table_remove(writing->tables->logs, owner);
}

static void write_table(struct writing *writing, const struct variable *table, event_time done) {
    if (!g_hash_table_contains(writing->tables->logs, table->rows))
        rows_visit(table->rows, done, row_log_add, add_log(writing, table->rows));
    struct buffer *out = checkpoint_add(writing->checkpoint, TABLE_PART);
    variable_save(out, table);
    wire_put(out, rows_bytes(table->rows));
    write_log(writing, table->rows, out);
}

static void write_edition(struct writing *writing, const struct edit *edit, struct edition_place place) {
    if (!g_hash_table_contains(writing->tables->logs, edit->row.edition))
        edition_visit(edit->row.edition, row_log_add, add_log(writing, edit->row.edition));
    struct buffer *out = checkpoint_add(writing->checkpoint, EDITION_PART);
    variable_save(out, edit->variable);
    wire_put(out, edition_bytes(edit->row.edition));
    wire_put_string(out, place.text);
    write_log(writing, edit->row.edition, out);
}

void saved_tables_write(struct saved_tables *tables, event_time done, struct checkpoint *checkpoint) {
    const struct job_spec *spec = rule_registry_spec(tables->registry);
    const struct catalog *catalog = rule_registry_catalog(tables->registry);
    struct writing writing = {tables, spec, checkpoint, spec->shards ? spec->shards->layout->own : 0, 0};
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        if (is_ours(&writing, catalog_at(catalog, i))) write_table(&writing, catalog_at(catalog, i), done);
    }
    uint64_t edit_count = 0;
    for (const struct update *update = rule_registry_pending_after(tables->registry, 0); update;
         update = update_next(update)) {
        for (const struct edit *edit = update->edits; edit < update->edits + update->edit_count;
             edit++, edit_count++) {
            if (edit->row.edition && is_ours(&writing, edit->variable))
                write_edition(&writing, edit, edition_place_of(edit_count));
        }
    }
}

/* ---- Loading. */

/* After the table's name. */
static uint64_t read_size(struct wire *wire, const struct checkpoint *checkpoint) {
    return checkpoint->format > 2 ? wire_get(wire) : wire->rest.size;
}

static bool read_rows(const struct rule_registry *registry, const struct checkpoint *checkpoint,
                      struct wire *wire, const struct edit *edit, struct error *err) {
    if (checkpoint->format > 2) return row_log_load(wire, registry, edit->variable, edit->row.edition, err);
    rows_load(wire, registry, edit->variable, edit->row.edition);
    return true;
}

static const struct edit *edit_of(const struct job_spec *spec, struct update *update,
                                  const struct variable *table) {
    for (size_t i = 0; i < update->edit_count; i++) {
        if (update->edits[i].variable == table) return &update->edits[i];
    }
    struct edit *edit = update_add_edit(update, table, NULL, 0);
    edit->row.edition = paged_edition_new(spec);
    return edit;
}

/* A table that has been removed is of no more use once it has no rows. */
static void drop_spent(struct update *update) {
    size_t kept = 0;
    for (size_t i = 0; i < update->edit_count; i++) {
        struct edit edit = update->edits[i];
        if (edit.variable->is_removed && !edition_size(edit.row.edition)) {
            edition_free(edit.row.edition);
        } else {
            update->edits[kept++] = edit;
        }
    }
    update->edit_count = kept;
}

bool saved_tables_read(const struct rule_registry *registry, const struct checkpoint *checkpoint,
                       struct update *update, struct error *err) {
    struct wire wire = {0};
    for (size_t cursor = 0; !wire.failed && checkpoint_next(checkpoint, TABLE_PART, &cursor, &wire);) {
        const struct variable *table = variable_load(&wire, rule_registry_catalog(registry));
        if (!table || !wire_expect(&wire, table->kind == VARIABLE_TABLE)) break;
        read_size(&wire, checkpoint);
        if (!read_rows(registry, checkpoint, &wire, edit_of(rule_registry_spec(registry), update, table),
                       err))
            return false;
    }
    drop_spent(update);
    return !wire.failed || checkpoint_unreadable(checkpoint, TABLE_PART, err);
}

bool saved_tables_read_edition(const struct rule_registry *registry, const struct checkpoint *checkpoint,
                               const struct edit *edit, const char *place, struct error *err) {
    struct wire wire = {0};
    for (size_t cursor = 0; !wire.failed && checkpoint_next(checkpoint, EDITION_PART, &cursor, &wire);) {
        if (variable_load(&wire, rule_registry_catalog(registry)) != edit->variable) continue;
        read_size(&wire, checkpoint);
        if (strcmp(wire_get_string(&wire), place) == 0 && !read_rows(registry, checkpoint, &wire, edit, err))
            return false;
    }
    return !wire.failed || checkpoint_unreadable(checkpoint, EDITION_PART, err);
}

GHashTable *table_sizes(const struct checkpoint *checkpoint) {
    static const char *const parts[] = {TABLE_PART, EDITION_PART};
    GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct wire wire;
        for (size_t cursor = 0; checkpoint_next(checkpoint, parts[i], &cursor, &wire);) {
            wire_get(&wire);
            const char *name = wire_get_string(&wire);
            size_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, name)) + read_size(&wire, checkpoint);
            g_hash_table_insert(sizes, g_strdup(name), GSIZE_TO_POINTER(bytes));
        }
    }
    return sizes;
}
