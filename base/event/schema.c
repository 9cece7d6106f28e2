#include "base/event/schema.h"

#include <glib.h>
#include <stdlib.h>

#include "base/memory/arena.h"

struct schema {
    struct arena *arena;
    GHashTable *by_spelling;
    GPtrArray *by_slot;
};

struct schema *schema_new(void) {
    struct schema *schema = alloc_bytes(sizeof *schema);
    *schema = (struct schema){arena_new(), g_hash_table_new(g_str_hash, g_str_equal), g_ptr_array_new()};
    return schema;
}

void schema_free(struct schema *schema) {
    if (!schema) return;
    g_hash_table_unref(schema->by_spelling);
    g_ptr_array_unref(schema->by_slot);
    arena_free(schema->arena);
    free(schema);
}

static void spell(struct buffer *out, const struct path *path) {
    for (size_t i = 0; i < path->count; i++) {
        const char *name = path->segments[i].name;
        if (!name) {
            buffer_printf(out, "[%u]", path->segments[i].index);
            continue;
        }
        if (i) buffer_add_char(out, '.');
        for (; *name; name++) {
            if (*name == '[' || *name == '\\') buffer_add_char(out, '\\');
            buffer_add_char(out, *name);
        }
    }
}

static struct field *new_field(struct schema *schema, const struct path *path, struct text spelling) {
    struct arena *arena = schema->arena;
    struct segment *segments = arena_copy(arena, path->segments, path->count * sizeof *segments);
    for (size_t i = 0; i < path->count; i++) {
        if (segments[i].name)
            segments[i].name = arena_copy(arena, segments[i].name, strlen(segments[i].name));
    }
    char *name = arena_copy(arena, spelling.data, spelling.size);
    struct field *field = arena_alloc(arena, sizeof *field);
    *field = (struct field){name, segments, path->count, schema_size(schema)};
    g_hash_table_insert(schema->by_spelling, name, field);
    g_ptr_array_add(schema->by_slot, field);
    return field;
}

struct field *schema_add(struct schema *schema, const struct path *path) {
    struct buffer spelling = {0};
    spell(&spelling, path);
    struct field *field = g_hash_table_lookup(schema->by_spelling, buffer_string(&spelling));
    if (!field) field = new_field(schema, path, buffer_text(&spelling));
    buffer_fini(&spelling);
    return field;
}

struct field *schema_add_dotted(struct schema *schema, const char *dotted) {
    struct path path = {0};
    return path_add_dotted(&path, schema->arena, text_of(dotted)) ? schema_add(schema, &path) : NULL;
}

uint32_t schema_size(const struct schema *schema) {
    return schema->by_slot->len;
}

const struct field *schema_field(const struct schema *schema, uint32_t slot) {
    return g_ptr_array_index(schema->by_slot, slot);
}

bool path_add_dotted(struct path *path, struct arena *arena, struct text dotted) {
    for (const char *at = dotted.data, *end = at + dotted.size; path->count < PATH_SEGMENTS_MAX;) {
        const char *dot = memchr(at, '.', (size_t)(end - at));
        path->segments[path->count++] =
            (struct segment){arena_copy(arena, at, (size_t)((dot ? dot : end) - at)), 0};
        if (!dot) return true;
        at = dot + 1;
    }
    return false;
}
