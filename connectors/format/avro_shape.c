/* Makes a shape from a schema's JSON. It checks only what decides how bytes are read, so any text may be a
 * name: Java allows all letters, and can be told to allow anything. */
#include <glib.h>
#include <jansson.h>

#include "base/text/escape.h"
#include "connectors/format/avro.h"

enum { SCALE_MAX = 100 };

struct shaper {
    struct arena *arena;
    GHashTable *named;   /* Shapes by full name. */
    GHashTable *defined; /* The JSON of the definitions in the schema at hand, by full name. */
    struct buffer quoted;
    struct error *err;
};

static const char *string_at(const json_t *json, const char *key) {
    return json_string_value(json_object_get(json, key));
}

static struct text quote(struct shaper *shaper, const json_t *name) {
    struct buffer *quoted = &shaper->quoted;
    quoted->size = 0;
    escape_json(quoted, (struct text){json_string_value(name), json_string_length(name)});
    return (struct text){arena_copy(shaper->arena, quoted->data, quoted->size), quoted->size};
}

static struct avro_shape *new_shape(struct shaper *shaper, enum avro_type type, size_t count) {
    struct avro_shape *shape = arena_alloc(shaper->arena, sizeof *shape);
    *shape = (struct avro_shape){.type = type, .count = count};
    if (count) {
        shape->names = arena_alloc(shaper->arena, count * sizeof *shape->names);
        shape->parts = arena_alloc(shaper->arena, count * sizeof(struct avro_shape *));
    }
    return shape;
}

/* The specification has a logical type that is not valid ignored. */
static void note_decimal(struct avro_shape *shape, const json_t *json) {
    double scale = json_number_value(json_object_get(json, "scale"));
    shape->is_decimal =
        !g_strcmp0(string_at(json, "logicalType"), "decimal") && scale >= 0 && scale <= SCALE_MAX;
    if (shape->is_decimal) shape->scale = (int)scale;
}

/* The namespace, which may be empty, a dot, and the name. */
static char *full_name(struct shaper *shaper, const char *space, const char *name) {
    return strchr(name, '.') ? arena_printf(shaper->arena, "%s", name)
                             : arena_printf(shaper->arena, "%s.%s", space, name);
}

/* Returns the namespace of the type, which those inside it inherit, or NULL. */
static const char *define(struct shaper *shaper, struct avro_shape *shape, const json_t *json,
                          const char *space) {
    const char *name = string_at(json, "name"), *own_space = string_at(json, "namespace");
    if (!name) {
        error_set(shaper->err, "a type `%s` has no `name`", string_at(json, "type"));
        return NULL;
    }
    char *full = full_name(shaper, own_space ? own_space : space, name);
    const json_t *earlier = g_hash_table_lookup(shaper->defined, full);
    if (earlier && !json_equal(earlier, json)) {
        error_set(shaper->err, "the type `%s` has two definitions", name);
        return NULL;
    }
    g_hash_table_insert(shaper->defined, full, (json_t *)json);
    g_hash_table_insert(shaper->named, full, shape);
    return arena_copy(shaper->arena, full, (size_t)(strrchr(full, '.') - full));
}

/* Java writes a type that has no namespace by its bare name, even inside a namespace. */
static const struct avro_shape *shape_of_name(struct shaper *shaper, const char *name, const json_t *json,
                                              const char *space) {
    static const char *const primitives[] = {
        [AVRO_NULL] = "null",   [AVRO_BOOLEAN] = "boolean", [AVRO_INT] = "int",     [AVRO_LONG] = "long",
        [AVRO_FLOAT] = "float", [AVRO_DOUBLE] = "double",   [AVRO_BYTES] = "bytes", [AVRO_STRING] = "string"};
    for (size_t type = 0; type < COUNT_OF(primitives); type++) {
        if (strcmp(name, primitives[type]) != 0) continue;
        struct avro_shape *primitive = new_shape(shaper, (enum avro_type)type, 0);
        note_decimal(primitive, json);
        return primitive;
    }
    const struct avro_shape *shape = g_hash_table_lookup(shaper->named, full_name(shaper, space, name));
    if (!shape) shape = g_hash_table_lookup(shaper->named, full_name(shaper, "", name));
    if (!shape) error_set(shaper->err, "the type `%s` is not defined", name);
    return shape;
}

static const struct avro_shape *refuse(struct shaper *shaper, const char *why) {
    error_set(shaper->err, "%s", why);
    return NULL;
}

static const struct avro_shape *shape_of(struct shaper *shaper, const json_t *json, const char *space);

static const struct avro_shape *shape_of_record(struct shaper *shaper, const json_t *json,
                                                const char *outer_space) {
    const json_t *fields = json_object_get(json, "fields");
    if (!json_is_array(fields)) return refuse(shaper, "a record has no list of `fields`");
    struct avro_shape *shape = new_shape(shaper, AVRO_RECORD, json_array_size(fields));
    const char *space = define(shaper, shape, json, outer_space);
    if (!space) return NULL;
    for (size_t i = 0; i < shape->count; i++) {
        const json_t *field = json_array_get(fields, i), *name = json_object_get(field, "name");
        if (!json_is_string(name)) return refuse(shaper, "a field has no `name`");
        shape->names[i] = quote(shaper, name);
        shape->parts[i] = shape_of(shaper, json_object_get(field, "type"), space);
        if (!shape->parts[i]) return NULL;
    }
    return shape;
}

static const struct avro_shape *shape_of_enum(struct shaper *shaper, const json_t *json, const char *space) {
    const json_t *symbols = json_object_get(json, "symbols");
    if (!json_is_array(symbols)) return refuse(shaper, "an enum has no list of `symbols`");
    struct avro_shape *shape = new_shape(shaper, AVRO_ENUM, json_array_size(symbols));
    for (size_t i = 0; i < shape->count; i++) {
        const json_t *symbol = json_array_get(symbols, i);
        if (!json_is_string(symbol)) return refuse(shaper, "a symbol is not a string");
        shape->names[i] = quote(shaper, symbol);
    }
    return define(shaper, shape, json, space) ? shape : NULL;
}

static const struct avro_shape *shape_of_fixed(struct shaper *shaper, const json_t *json, const char *space) {
    const json_t *given = json_object_get(json, "size");
    double size = json_is_number(given) ? json_number_value(given) : -1;
    if (size < 0 || size > INT32_MAX || size != (int32_t)size)
        return refuse(shaper, "a fixed has no valid `size`");
    struct avro_shape *shape = new_shape(shaper, AVRO_FIXED, 0);
    shape->count = (size_t)size;
    note_decimal(shape, json);
    return define(shaper, shape, json, space) ? shape : NULL;
}

static const struct avro_shape *shape_of_items(struct shaper *shaper, enum avro_type type,
                                               const json_t *items, const char *space) {
    struct avro_shape *shape = new_shape(shaper, type, 1);
    shape->parts[0] = shape_of(shaper, items, space);
    return shape->parts[0] ? shape : NULL;
}

/* The reader counts no depth for a union, so one must not hold another. */
static const struct avro_shape *shape_of_union(struct shaper *shaper, const json_t *json, const char *space) {
    struct avro_shape *shape = new_shape(shaper, AVRO_UNION, json_array_size(json));
    for (size_t i = 0; i < shape->count; i++) {
        shape->parts[i] = shape_of(shaper, json_array_get(json, i), space);
        if (!shape->parts[i]) return NULL;
        if (shape->parts[i]->type == AVRO_UNION) return refuse(shaper, "a union holds a union");
    }
    return shape;
}

/* jansson's limit on nesting bounds the recursion. */
static const struct avro_shape *shape_of(struct shaper *shaper, const json_t *json, const char *space) {
    if (json_is_array(json)) return shape_of_union(shaper, json, space);
    if (json_is_string(json)) return shape_of_name(shaper, json_string_value(json), NULL, space);
    const char *type = string_at(json, "type");
    if (!type)
        return refuse(shaper, "a type is missing, or is not a name, a union or an object with a `type`");
    if (!strcmp(type, "record") || !strcmp(type, "error")) return shape_of_record(shaper, json, space);
    if (!strcmp(type, "enum")) return shape_of_enum(shaper, json, space);
    if (!strcmp(type, "fixed")) return shape_of_fixed(shaper, json, space);
    if (!strcmp(type, "array"))
        return shape_of_items(shaper, AVRO_ARRAY, json_object_get(json, "items"), space);
    if (!strcmp(type, "map")) return shape_of_items(shaper, AVRO_MAP, json_object_get(json, "values"), space);
    return shape_of_name(shaper, type, json, space);
}

/* Defaults may hold a NUL, or a whole number beyond 64 bits. */
static const struct avro_shape *shape_of_text(struct shaper *shaper, const char *schema) {
    json_error_t fault;
    json_t *json = json_loads(schema, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    const struct avro_shape *shape = json ? shape_of(shaper, json, "") : refuse(shaper, fault.text);
    g_hash_table_remove_all(shaper->defined);
    json_decref(json);
    return shape;
}

static const struct avro_shape *shape_of_last(struct arena *arena, const char *const *schemas, size_t count,
                                              struct error *err) {
    struct shaper shaper = {.arena = arena,
                            .named = g_hash_table_new(g_str_hash, g_str_equal),
                            .defined = g_hash_table_new(g_str_hash, g_str_equal),
                            .err = err};
    const struct avro_shape *shape = NULL;
    for (size_t i = 0; i < count && (shape || !i); i++) shape = shape_of_text(&shaper, schemas[i]);
    g_hash_table_unref(shaper.named);
    g_hash_table_unref(shaper.defined);
    buffer_fini(&shaper.quoted);
    return shape;
}

/* A bad schema may be offered again and again, so it is first tried in memory of its own. */
const struct avro_shape *avro_shape_parse(struct arena *arena, const char *const *schemas, size_t count,
                                          struct error *err) {
    struct arena *trial = arena_new();
    bool is_valid = shape_of_last(trial, schemas, count, err);
    arena_free(trial);
    return is_valid ? shape_of_last(arena, schemas, count, err) : NULL;
}
