#include "cep/state/saved_rules.h"

#include <jansson.h>

#include "cep/state/rule_codec.h"
#include "cep/state/saved_tables.h"

/* ---- Saving. */

static void save_update(struct buffer *out, struct rule_codec *rules, const struct update *update,
                        uint64_t *edit_count) {
    char *message = update->message ? json_dumps(update->message, JSON_COMPACT) : NULL;
    wire_put_signed(out, update->time);
    wire_put(out, (uint64_t)update->may_drop | (uint64_t)update->is_quiet << 1 |
                      (uint64_t)update->is_announced << 2);
    wire_put_string(out, update->origin);
    wire_put_string(out, message ? message : "");
    free(message);
    wire_put_text(out, buffer_text(&update->merged));
    rule_codec_write(rules, update->active_rules, out);
    wire_put(out, update->edit_count);
    for (size_t i = 0; i < update->edit_count; i++)
        edit_save(out, &update->edits[i], edition_place_of((*edit_count)++).text);
}

void saved_rules_write(const struct rule_registry *registry, struct checkpoint *checkpoint) {
    struct catalog *catalog = rule_registry_catalog(registry);
    struct buffer *out = checkpoint_add(checkpoint, "rules");
    struct rule_codec *rules = rule_codec_new(NULL, false, CHECKPOINT_FORMAT);
    uint64_t edit_count = 0;
    wire_put(out, catalog_size(catalog));
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        const struct variable *variable = catalog_at(catalog, i);
        variable_save_model(out, variable);
        wire_put_string(out, rule_registry_declaration(registry, variable));
    }
    rule_codec_write(rules, rule_registry_rules_after(registry, 0), out);
    for (const struct update *update = rule_registry_pending_after(registry, 0); update;
         update = update_next(update))
        save_update(out, rules, update, &edit_count);
    rule_codec_free(rules);
}

/* ---- Loading. */

struct loader {
    struct rule_registry *registry;
    struct catalog *catalog;
    const struct checkpoint *checkpoint;
    struct wire wire;
    struct rule_codec *rules;
    struct error *err;
    bool lacks_rows; /* Then `err` says why. */
};

static void load_catalog(struct loader *loader) {
    struct wire *wire = &loader->wire;
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct variable model = variable_load_model(wire);
        const char *declaration = wire_get_string(wire);
        if (!wire_expect(wire, model.is_removed ||
                                   !catalog_find(loader->catalog, model.name, model.kind == VARIABLE_RULE)))
            return;
        const struct variable *variable = catalog_add(loader->catalog, &model);
        rule_registry_set_declaration(loader->registry, variable, text_of(declaration));
    }
}

static void expect_rows(struct loader *loader, bool are_read) {
    loader->lacks_rows |= !are_read;
    wire_expect(&loader->wire, are_read);
}

static void load_edit(struct loader *loader, struct update *update) {
    const char *place = edit_load(&loader->wire, loader->registry, update);
    if (place)
        expect_rows(loader,
                    saved_tables_read_edition(loader->registry, loader->checkpoint,
                                              &update->edits[update->edit_count - 1], place, loader->err));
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
    rule_codec_read(loader->rules, wire, loader->catalog, update);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) load_edit(loader, update);
    rule_registry_commit(loader->registry, update);
}

bool saved_rules_read(struct rule_registry *registry, const struct checkpoint *checkpoint,
                      struct error *err) {
    struct loader loader = {registry,
                            rule_registry_catalog(registry),
                            checkpoint,
                            checkpoint_part(checkpoint, "rules"),
                            rule_codec_new(NULL, false, checkpoint->format),
                            err,
                            false};
    load_catalog(&loader);
    struct update *first = rule_registry_begin(registry, TIME_MIN, "the checkpoint");
    first->is_restored = true;
    rule_codec_read(loader.rules, &loader.wire, loader.catalog, first);
    if (wire_expect(&loader.wire, first->active_rules))
        expect_rows(&loader, saved_tables_read(registry, checkpoint, first, err));
    rule_registry_commit(registry, first);
    while (wire_has_more(&loader.wire)) load_update(&loader);
    rule_codec_free(loader.rules);
    return !loader.lacks_rows && (!loader.wire.failed || checkpoint_unreadable(checkpoint, "rules", err));
}

void saved_rules_add_streams(struct job_spec *spec, const struct checkpoint *checkpoint) {
    struct wire wire = checkpoint_part(checkpoint, "streams");
    size_t inputs = wire_get_count(&wire);
    for (wire_get(&wire); inputs && !wire.failed; inputs--) {
        const char *name = wire_get_string(&wire);
        if (!spec_find_stream(spec, name)) spec_stream(spec, name)->is_gone = true;
    }
}

uint32_t *saved_rules_map_streams(struct rule_registry *registry, const struct checkpoint *checkpoint,
                                  struct arena *arena, size_t *count) {
    const struct job_spec *spec = rule_registry_spec(registry);
    struct wire wire = checkpoint_part(checkpoint, "streams");
    size_t inputs = wire_get_count(&wire);
    *count = wire_get_count(&wire);
    uint32_t *numbers = arena_alloc(arena, *count * sizeof *numbers);
    for (size_t i = 0; i < *count; i++) {
        const char *name = wire_get_string(&wire);
        const struct stream *stream = i < inputs ? spec_find_stream(spec, name) : NULL;
        const struct variable *rule =
            i < inputs ? NULL : catalog_find(rule_registry_catalog(registry), name, true);
        numbers[i] = stream ? stream->index : rule ? (uint32_t)spec->stream_count + rule->index : UINT32_MAX;
    }
    return numbers;
}
