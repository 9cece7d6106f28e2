/* Parses a schema's JSON. It checks only what decides how bytes are read, so any text may be a
 * name: Java allows all letters, and can be told to allow anything. */
#include <glib.h>
#include <jansson.h>

#include "base/text/escape.h"
#include "connectors/format/avro.h"

enum { SCALE_MAX = 100 };

struct parser {
    struct arena *arena;
    GHashTable *named;   /* Schemas by full name. */
    GHashTable *defined; /* The JSON of the definitions in the schema at hand, by full name. */
    struct buffer quoted;
    struct error *err;
};

static const char *string_at(const json_t *json, const char *key) {
    return json_string_value(json_object_get(json, key));
}

static struct text quote(struct parser *parser, const json_t *name) {
    struct buffer *quoted = &parser->quoted;
    quoted->size = 0;
    escape_json(quoted, (struct text){json_string_value(name), json_string_length(name)});
    return (struct text){arena_copy(parser->arena, quoted->data, quoted->size), quoted->size};
}

static struct avro_schema *new_schema(struct parser *parser, enum avro_type type, size_t count) {
    struct avro_schema *schema = arena_alloc(parser->arena, sizeof *schema);
    *schema = (struct avro_schema){.type = type, .count = count};
    if (count) {
        schema->names = arena_alloc(parser->arena, count * sizeof *schema->names);
        schema->parts = arena_alloc(parser->arena, count * sizeof(struct avro_schema *));
    }
    return schema;
}

/* The specification has a logical type that is not valid ignored. */
static void note_decimal(struct avro_schema *schema, const json_t *json) {
    double scale = json_number_value(json_object_get(json, "scale"));
    schema->is_decimal =
        !g_strcmp0(string_at(json, "logicalType"), "decimal") && scale >= 0 && scale <= SCALE_MAX;
    if (schema->is_decimal) schema->scale = (int)scale;
}

/* The namespace, which may be empty, a dot, and the name. */
static char *full_name(struct parser *parser, const char *space, const char *name) {
    return strchr(name, '.') ? arena_printf(parser->arena, "%s", name)
                             : arena_printf(parser->arena, "%s.%s", space, name);
}

/* Returns the namespace of the type, which those inside it inherit, or NULL. */
static const char *define(struct parser *parser, struct avro_schema *schema, const json_t *json,
                          const char *space) {
    const char *name = string_at(json, "name"), *own_space = string_at(json, "namespace");
    if (!name) {
        error_set(parser->err, "a type `%s` has no `name`", string_at(json, "type"));
        return NULL;
    }
    char *full = full_name(parser, own_space ? own_space : space, name);
    const json_t *earlier = g_hash_table_lookup(parser->defined, full);
    if (earlier && !json_equal(earlier, json)) {
        error_set(parser->err, "the type `%s` has two definitions", name);
        return NULL;
    }
    g_hash_table_insert(parser->defined, full, (json_t *)json);
    g_hash_table_insert(parser->named, full, schema);
    return arena_copy(parser->arena, full, (size_t)(strrchr(full, '.') - full));
}

/* Java writes a type that has no namespace by its bare name, even inside a namespace. */
static const struct avro_schema *parse_name(struct parser *parser, const char *name, const json_t *json,
                                            const char *space) {
    static const char *const primitives[] = {
        [AVRO_NULL] = "null",   [AVRO_BOOLEAN] = "boolean", [AVRO_INT] = "int",     [AVRO_LONG] = "long",
        [AVRO_FLOAT] = "float", [AVRO_DOUBLE] = "double",   [AVRO_BYTES] = "bytes", [AVRO_STRING] = "string"};
    for (size_t type = 0; type < COUNT_OF(primitives); type++) {
        if (strcmp(name, primitives[type]) != 0) continue;
        struct avro_schema *primitive = new_schema(parser, (enum avro_type)type, 0);
        note_decimal(primitive, json);
        return primitive;
    }
    const struct avro_schema *schema = g_hash_table_lookup(parser->named, full_name(parser, space, name));
    if (!schema) schema = g_hash_table_lookup(parser->named, full_name(parser, "", name));
    if (!schema) error_set(parser->err, "the type `%s` is not defined", name);
    return schema;
}

static const struct avro_schema *refuse(struct parser *parser, const char *why) {
    error_set(parser->err, "%s", why);
    return NULL;
}

static const struct avro_schema *parse_type(struct parser *parser, const json_t *json, const char *space);

static const struct avro_schema *parse_record(struct parser *parser, const json_t *json,
                                              const char *outer_space) {
    const json_t *fields = json_object_get(json, "fields");
    if (!json_is_array(fields)) return refuse(parser, "a record has no list of `fields`");
    struct avro_schema *schema = new_schema(parser, AVRO_RECORD, json_array_size(fields));
    const char *space = define(parser, schema, json, outer_space);
    if (!space) return NULL;
    for (size_t i = 0; i < schema->count; i++) {
        const json_t *field = json_array_get(fields, i), *name = json_object_get(field, "name");
        if (!json_is_string(name)) return refuse(parser, "a field has no `name`");
        schema->names[i] = quote(parser, name);
        schema->parts[i] = parse_type(parser, json_object_get(field, "type"), space);
        if (!schema->parts[i]) return NULL;
    }
    return schema;
}

static const struct avro_schema *parse_enum(struct parser *parser, const json_t *json, const char *space) {
    const json_t *symbols = json_object_get(json, "symbols");
    if (!json_is_array(symbols)) return refuse(parser, "an enum has no list of `symbols`");
    struct avro_schema *schema = new_schema(parser, AVRO_ENUM, json_array_size(symbols));
    for (size_t i = 0; i < schema->count; i++) {
        const json_t *symbol = json_array_get(symbols, i);
        if (!json_is_string(symbol)) return refuse(parser, "a symbol is not a string");
        schema->names[i] = quote(parser, symbol);
    }
    return define(parser, schema, json, space) ? schema : NULL;
}

static const struct avro_schema *parse_fixed(struct parser *parser, const json_t *json, const char *space) {
    const json_t *given = json_object_get(json, "size");
    double size = json_is_number(given) ? json_number_value(given) : -1;
    if (size < 0 || size > INT32_MAX || size != (int32_t)size)
        return refuse(parser, "a fixed has no valid `size`");
    struct avro_schema *schema = new_schema(parser, AVRO_FIXED, 0);
    schema->count = (size_t)size;
    note_decimal(schema, json);
    return define(parser, schema, json, space) ? schema : NULL;
}

static const struct avro_schema *parse_items(struct parser *parser, enum avro_type type, const json_t *items,
                                             const char *space) {
    struct avro_schema *schema = new_schema(parser, type, 1);
    schema->parts[0] = parse_type(parser, items, space);
    return schema->parts[0] ? schema : NULL;
}

/* The reader counts no depth for a union, so one must not hold another. */
static const struct avro_schema *parse_union(struct parser *parser, const json_t *json, const char *space) {
    struct avro_schema *schema = new_schema(parser, AVRO_UNION, json_array_size(json));
    for (size_t i = 0; i < schema->count; i++) {
        schema->parts[i] = parse_type(parser, json_array_get(json, i), space);
        if (!schema->parts[i]) return NULL;
        if (schema->parts[i]->type == AVRO_UNION) return refuse(parser, "a union holds a union");
    }
    return schema;
}

/* jansson's limit on nesting bounds the recursion. */
static const struct avro_schema *parse_type(struct parser *parser, const json_t *json, const char *space) {
    if (json_is_array(json)) return parse_union(parser, json, space);
    if (json_is_string(json)) return parse_name(parser, json_string_value(json), NULL, space);
    const char *type = string_at(json, "type");
    if (!type)
        return refuse(parser, "a type is missing, or is not a name, a union or an object with a `type`");
    if (!strcmp(type, "record") || !strcmp(type, "error")) return parse_record(parser, json, space);
    if (!strcmp(type, "enum")) return parse_enum(parser, json, space);
    if (!strcmp(type, "fixed")) return parse_fixed(parser, json, space);
    if (!strcmp(type, "array")) return parse_items(parser, AVRO_ARRAY, json_object_get(json, "items"), space);
    if (!strcmp(type, "map")) return parse_items(parser, AVRO_MAP, json_object_get(json, "values"), space);
    return parse_name(parser, type, json, space);
}

/* Defaults may hold a NUL, or a whole number beyond 64 bits. */
static const struct avro_schema *parse_text(struct parser *parser, const char *text) {
    json_error_t fault;
    json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    const struct avro_schema *schema = json ? parse_type(parser, json, "") : refuse(parser, fault.text);
    g_hash_table_remove_all(parser->defined);
    json_decref(json);
    return schema;
}

static const struct avro_schema *parse_last(struct arena *arena, const char *const *texts, size_t count,
                                            struct error *err) {
    struct parser parser = {.arena = arena,
                            .named = g_hash_table_new(g_str_hash, g_str_equal),
                            .defined = g_hash_table_new(g_str_hash, g_str_equal),
                            .err = err};
    const struct avro_schema *schema = NULL;
    for (size_t i = 0; i < count && (schema || !i); i++) schema = parse_text(&parser, texts[i]);
    g_hash_table_unref(parser.named);
    g_hash_table_unref(parser.defined);
    buffer_fini(&parser.quoted);
    return schema;
}

/* A bad schema may be offered again and again, so it is first tried in memory of its own. */
const struct avro_schema *avro_schema_parse(struct arena *arena, const char *const *texts, size_t count,
                                            struct error *err) {
    struct arena *trial = arena_new();
    bool is_valid = parse_last(trial, texts, count, err);
    arena_free(trial);
    return is_valid ? parse_last(arena, texts, count, err) : NULL;
}
