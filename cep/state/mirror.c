#include "cep/state/mirror.h"

#include "cep/state/edits.h"
#include "streams/checkpoint/checkpoint.h"

void mirror_write_fields(struct mirror *mirror, const struct book *book, struct buffer *out) {
    const struct schema *schema = catalog_schema(book->catalog);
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

void mirror_read_fields(struct book *book, struct wire *wire) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        uint64_t slot = wire_get(wire);
        struct path path = {.count = wire_get_count(wire)};
        if (!wire_expect(wire, path.count <= PATH_SEGMENTS_MAX)) return;
        for (size_t i = 0; i < path.count; i++) {
            uint64_t index = wire_get(wire);
            path.segments[i] = index ? (struct segment){NULL, (uint32_t)(index - 1)}
                                     : (struct segment){wire_get_string(wire), 0};
        }
        wire_expect(wire, schema_add(catalog_schema(book->catalog), &path)->slot == slot);
    }
}

/* By serial. Most of a roster is as in the one before, and so needs no text. */
static GHashTable *rules_of(const struct roster *roster) {
    GHashTable *rules = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; roster && i < roster->count; i++)
        g_hash_table_insert(rules, GUINT_TO_POINTER(roster->members[i].serial),
                            (void *)roster->members[i].rule);
    return rules;
}

static void write_roster(struct buffer *out, const struct roster *roster, const struct roster *before) {
    GHashTable *known = rules_of(before);
    wire_put(out, roster->count);
    for (const struct member *member = roster->members; member < roster->members + roster->count; member++) {
        bool is_new = g_hash_table_lookup(known, GUINT_TO_POINTER(member->serial)) != member->rule;
        wire_put(out, member->serial);
        wire_put(out, member->slot);
        wire_put(out, member->retiring);
        wire_put(out, is_new);
        if (is_new) rule_save(out, member->rule);
    }
    g_hash_table_unref(known);
}

static void read_roster(struct book *book, struct wire *wire, struct update *update) {
    GHashTable *known = rules_of(book->roster);
    size_t count = wire_get_count(wire);
    struct roster *roster = arena_alloc(update->arena, sizeof *roster);
    roster->members = arena_alloc(update->arena, count * sizeof *roster->members);
    for (struct member *member = roster->members; roster->count < count; member++, roster->count++) {
        member->serial = (uint32_t)wire_get(wire);
        member->slot = (uint32_t)wire_get(wire);
        member->retiring = wire_get(wire);
        bool is_new = wire_get(wire);
        member->rule = is_new ? rule_load(wire, book->catalog, CHECKPOINT_FORMAT)
                              : g_hash_table_lookup(known, GUINT_TO_POINTER(member->serial));
        if (is_new && member->rule)
            arena_own(update->arena, (void *)member->rule, (void (*)(void *))rule_release);
        if (!wire_expect(wire, member->rule)) break;
    }
    g_hash_table_unref(known);
    wire_expect(wire, roster_arrange(roster, catalog_size(book->catalog), arena_alloc(update->arena, count)));
    update_take_roster(update, roster);
}

/* NULL if there is none. */
static const struct roster *roster_before(const struct book *book, const GList *link) {
    while ((link = link->prev)) {
        if (((const struct update *)link->data)->roster) return ((const struct update *)link->data)->roster;
    }
    return book->in_force ? book->in_force->roster : NULL;
}

void mirror_write_updates(struct mirror *mirror, const struct book *book, struct buffer *out) {
    wire_put(out, catalog_size(book->catalog) - mirror->variables);
    for (; mirror->variables < catalog_size(book->catalog); mirror->variables++)
        variable_save_model(out, catalog_at(book->catalog, mirror->variables));
    const struct roster *before = NULL;
    for (const GList *link = book_pending_after(book, mirror->updates); link; link = link->next) {
        const struct update *update = link->data;
        wire_put_signed(out, update->at);
        wire_put(out, update->roster != NULL);
        if (update->roster) {
            write_roster(out, update->roster, before ? before : roster_before(book, link));
            before = update->roster;
        }
        wire_put(out, update->edit_count);
        for (size_t i = 0; i < update->edit_count; i++)
            edit_save(out, &update->edits[i], update->edits[i].spool);
    }
    mirror->updates = book->update_count;
}

static bool read_spool(const struct book *book, const struct edit *edit, const char *name,
                       struct error *err) {
    char *path = g_build_filename(book->setup->state, name, NULL);
    GError *fault = NULL;
    GMappedFile *file = g_mapped_file_new(path, false, &fault);
    struct wire wire = {{0}, !file};
    if (file) {
        wire.rest = (struct text){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
        rows_load(&wire, book, edit->variable, edit->row.edition);
        g_mapped_file_unref(file);
    }
    if (wire.failed) error_set(err, "reading %s: %s", path, fault ? fault->message : "it is damaged");
    g_clear_error(&fault);
    g_free(path);
    return !wire.failed;
}

bool mirror_read_updates(struct book *book, struct wire *wire, struct error *err) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct variable model = variable_load_model(wire);
        if (!wire->failed) catalog_add(book->catalog, &model);
    }
    bool ok = true;
    while (ok && wire_has_more(wire)) {
        struct update *update = book_begin(book, TIME_MIN, "the leader");
        update->at = wire_get_signed(wire);
        if (wire_get(wire)) read_roster(book, wire, update);
        for (size_t count = wire_get_count(wire); ok && count && !wire->failed; count--) {
            const char *spool = edit_load(wire, book, update);
            if (spool) ok = read_spool(book, &update->edits[update->edit_count - 1], spool, err);
        }
        book_commit(book, update);
    }
    return ok && (!wire->failed || error_set(err, "the leader's updates make no sense here"));
}
