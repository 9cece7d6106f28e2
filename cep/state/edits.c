#include "cep/state/edits.h"

#include "cep/tables/paging.h"
#include "cep/tables/shards.h"

enum { HAS_RANGES = 1 << 8, IS_REMOVED = 1 << 9 }; /* They share a number with the type. */
enum row_form { ONE_ROW, EDITION, EDITION_ELSEWHERE };

void variable_save(struct buffer *out, const struct variable *variable) {
    wire_put(out, variable->kind);
    wire_put_string(out, variable->id);
}

const struct variable *variable_load(struct wire *wire, const struct catalog *catalog) {
    uint64_t kind = wire_get(wire);
    const struct variable *variable = catalog_find_id(catalog, wire_get_string(wire), kind == VARIABLE_RULE);
    return wire_expect(wire, variable && variable->kind == kind) ? variable : NULL;
}

void variable_save_model(struct buffer *out, const struct variable *variable) {
    wire_put(out, variable->kind);
    wire_put_string(out, variable->name);
    wire_put(out, variable->type | (variable->has_ranges ? HAS_RANGES : 0) |
                      (variable->is_removed ? IS_REMOVED : 0));
    wire_put_string(out, variable->key_field ? variable->key_field : "");
}

struct variable variable_load_model(struct wire *wire) {
    uint64_t kind = wire_get(wire);
    const char *name = wire_get_string(wire);
    uint64_t flagged_type = wire_get(wire), type = flagged_type & ~(uint64_t)(HAS_RANGES | IS_REMOVED);
    wire_expect(wire, kind <= VARIABLE_RULE && type <= VALUE_OBJECT &&
                          !(kind == VARIABLE_RULE && flagged_type & IS_REMOVED));
    return (struct variable){.name = name,
                             .kind = (enum variable_kind)kind,
                             .type = (enum value_type)type,
                             .key_field = wire_get_string(wire),
                             .has_ranges = flagged_type & HAS_RANGES,
                             .is_removed = flagged_type & IS_REMOVED};
}

void row_save(void *out, struct text key, struct text cells) {
    wire_put_text(out, key);
    wire_put_text(out, cells);
}

void rows_load(struct wire *wire, const struct rule_registry *registry, const struct variable *table,
               struct edition *edition) {
    while (wire_has_more(wire)) {
        struct text key = wire_get_text(wire), cells = wire_get_text(wire);
        if (shards_keep(rule_registry_spec(registry)->shards, table, key) &&
            wire_expect(wire, cells_are_sound(cells)))
            edition_add(edition, key, cells);
    }
}

void edit_save(struct buffer *out, const struct edit *edit, const char *place) {
    variable_save(out, edit->variable);
    wire_put(out, edit->value_count);
    for (size_t i = 0; i < edit->value_count; i++) wire_put_value(out, edit->values[i]);
    if (edit->variable->kind != VARIABLE_TABLE) return;
    enum row_form form = !edit->row.edition ? ONE_ROW : place ? EDITION_ELSEWHERE : EDITION;
    struct buffer rows = {0};
    if (form == ONE_ROW) row_save(&rows, edit->row.key, edit->row.cells);
    if (form == EDITION) edition_visit(edit->row.edition, row_save, &rows);
    if (form == EDITION_ELSEWHERE) wire_put_string(&rows, place);
    wire_put(out, form);
    wire_put_text(out, buffer_text(&rows));
    buffer_fini(&rows);
}

static struct text kept_text(struct update *update, struct text text) {
    return (struct text){arena_copy(update->arena, text.data, text.size), text.size};
}

const char *edit_load(struct wire *wire, const struct rule_registry *registry, struct update *update) {
    const struct variable *variable = variable_load(wire, rule_registry_catalog(registry));
    size_t count = wire_get_count(wire);
    struct value *values = arena_alloc(update->arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = wire_get_value(wire);
    if (!variable ||
        !wire_expect(wire, count == 1 || variable->kind == VARIABLE_SET || variable->kind == VARIABLE_TABLE))
        return NULL;
    struct edit *edit = update_add_edit(update, variable, values, count);
    if (variable->kind != VARIABLE_TABLE) return NULL;
    uint64_t form = wire_get(wire);
    struct wire rows = {wire_get_text(wire), false};
    const char *place = form == EDITION_ELSEWHERE ? wire_get_string(&rows) : NULL;
    if (form == ONE_ROW) {
        edit->row.key = kept_text(update, wire_get_text(&rows));
        edit->row.cells = kept_text(update, wire_get_text(&rows));
    } else {
        edit->row.edition = paged_edition_new(rule_registry_spec(registry));
        rows_load(&rows, registry, variable, edit->row.edition);
    }
    return wire_expect(wire, !rows.failed && cells_are_sound(edit->row.cells)) ? place : NULL;
}
