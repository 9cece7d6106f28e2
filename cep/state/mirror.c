#include "cep/state/mirror.h"

#include "cep/state/edits.h"
#include "cep/state/rule_codec.h"
#include "streams/checkpoint/checkpoint.h"

void mirror_write_fields(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out) {
    const struct schema *schema = catalog_schema(rule_registry_catalog(registry));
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
        wire_expect(wire, schema_add(catalog_schema(rule_registry_catalog(registry)), &path)->slot == slot);
    }
}

void mirror_write_updates(struct mirror *mirror, const struct rule_registry *registry, struct buffer *out) {
    const struct catalog *catalog = rule_registry_catalog(registry);
    wire_put(out, catalog_size(catalog) - mirror->variables);
    for (; mirror->variables < catalog_size(catalog); mirror->variables++)
        variable_save_model(out, catalog_at(catalog, mirror->variables));
    const struct update *first = rule_registry_pending_after(registry, mirror->updates);
    struct rule_codec *rules = rule_codec_new(
        first ? rule_registry_rules_after(registry, mirror->updates) : NULL, true, CHECKPOINT_FORMAT);
    for (const struct update *update = first; update; update = update_next(update)) {
        wire_put_signed(out, update->at);
        rule_codec_write(rules, update->active_rules, out);
        wire_put(out, update->edit_count);
        for (size_t i = 0; i < update->edit_count; i++)
            edit_save(out, &update->edits[i], update->edits[i].spool);
    }
    rule_codec_free(rules);
    mirror->updates = rule_registry_last_number(registry);
}

static bool read_spool(const struct rule_registry *registry, const struct edit *edit, const char *name,
                       struct error *err) {
    char *path = g_build_filename(rule_registry_spec(registry)->state, name, NULL);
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
    struct catalog *catalog = rule_registry_catalog(registry);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct variable model = variable_load_model(wire);
        if (!wire->failed) catalog_add(catalog, &model);
    }
    struct rule_codec *rules = rule_codec_new(rule_registry_rules(registry), true, CHECKPOINT_FORMAT);
    bool ok = true;
    while (ok && wire_has_more(wire)) {
        struct update *update = rule_registry_begin(registry, TIME_MIN, "the leader");
        update->at = wire_get_signed(wire);
        rule_codec_read(rules, wire, catalog, update);
        for (size_t count = wire_get_count(wire); ok && count && !wire->failed; count--) {
            const char *spool = edit_load(wire, registry, update);
            if (spool) ok = read_spool(registry, &update->edits[update->edit_count - 1], spool, err);
        }
        rule_registry_commit(registry, update);
    }
    rule_codec_free(rules);
    return ok && (!wire->failed || error_set(err, "the leader's updates make no sense here"));
}
