#include "cep/updates/row.h"

#include <stdlib.h>

#include "connectors/format/cells.h"
#include "connectors/format/repair.h"
#include "patterns/data/rows.h"

enum { CELL_DEPTH_MAX = 8 };

struct value value_from_json(const json_t *json) {
    if (json_is_string(json))
        return value_of_text(VALUE_STRING, (struct text){json_string_value(json), json_string_length(json)});
    if (json_is_real(json)) return (struct value){.type = VALUE_REAL, .real = json_real_value(json)};
    if (json_is_integer(json)) return value_of(VALUE_INT, json_integer_value(json));
    return json_is_boolean(json) ? value_of(VALUE_BOOL, json_is_true(json)) : value_null();
}

struct flattening {
    const char *key_field;
    struct buffer name, *key, *cells;
    bool is_untyped, has_key;
};

static void flatten_members(struct flattening *flattening, const json_t *json, unsigned depth);

static void flatten(struct flattening *flattening, const json_t *json, unsigned depth) {
    struct value value = value_from_json(json);
    if (value.type != VALUE_NULL) {
        if (flattening->is_untyped && value.type == VALUE_BOOL)
            value = value_of_text(VALUE_STRING, text_of(value.integer ? "true" : "false"));
        value.is_cell = flattening->is_untyped && cell_has_type(value_text(value));
        cells_pack(flattening->cells, buffer_text(&flattening->name), value);
        if (flattening->has_key || !text_is(buffer_text(&flattening->name), flattening->key_field)) return;
        value_write_plain(flattening->key, value);
        flattening->has_key = true;
    } else if (!json_is_null(json) && depth < CELL_DEPTH_MAX) {
        char *text = json_dumps(json, JSON_COMPACT);
        cells_pack(flattening->cells, buffer_text(&flattening->name),
                   value_of_text(json_is_array(json) ? VALUE_ARRAY : VALUE_OBJECT, text_of(text)));
        free(text);
        flatten_members(flattening, json, depth + 1);
    }
}

static void flatten_members(struct flattening *flattening, const json_t *json, unsigned depth) {
    size_t size = flattening->name.size;
    for (void *at = json_object_iter((json_t *)json); at; at = json_object_iter_next((json_t *)json, at)) {
        if (size) buffer_add_char(&flattening->name, '.');
        buffer_add_string(&flattening->name, json_object_iter_key(at));
        flatten(flattening, json_object_iter_value(at), depth);
        flattening->name.size = size;
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        buffer_printf(&flattening->name, "[%zu]", i);
        flatten(flattening, json_array_get(json, i), depth);
        flattening->name.size = size;
    }
}

bool row_key_settle(const struct variable *table, struct buffer *key, struct error *err) {
    return !table->has_ranges || range_make_key(key) ||
           error_set(err, "`%.60s` is not an address range, such as 10.0.0.0/8 or 2001:db8::/32",
                     buffer_string(key));
}

bool row_from_json(const struct variable *table, const json_t *row, bool is_untyped, struct buffer *key,
                   struct buffer *cells, struct error *err) {
    if (!json_is_object(row)) return error_set(err, "a row is a JSON object");
    struct flattening flattening = {
        .key_field = table->key_field, .key = key, .cells = cells, .is_untyped = is_untyped};
    flatten_members(&flattening, row, 0);
    buffer_fini(&flattening.name);
    return flattening.has_key ? row_key_settle(table, key, err)
                              : error_set(err, "the row has no `%s`, which is the key of $%s",
                                          table->key_field, table->name);
}

/* The cells of CSV are read as strings, to keep their spellings. */
json_t *row_parse(struct text json, struct error *err) {
    enum { FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL };
    json_error_t fault;
    json_t *row = cells_are_marked(json) ? NULL : json_loadb(json.data, json.size, FLAGS, &fault);
    if (row) return row;
    struct buffer rewritten = {0};
    (cells_are_marked(json) ? json_quote_numbers : json_repair_for_jansson)(&rewritten, json);
    row = json_loadb(buffer_text(&rewritten).data, rewritten.size, FLAGS, &fault);
    buffer_fini(&rewritten);
    if (!row) error_set(err, "it is not valid JSON: %s", fault.text);
    return row;
}
