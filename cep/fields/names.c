#include "cep/fields/names.h"

#include <jansson.h>

enum { NAMES_MAX = 4096, NAME_BYTES_MAX = 200 };

struct gathering {
    GHashTable *names;
    void (*on_new)(void *context, const char *name);
    void *context;
    GString *name;
};

static void gather(struct gathering *gathering, json_t *value) {
    GString *name = gathering->name;
    size_t size = name->len;
    if (size > NAME_BYTES_MAX || g_hash_table_size(gathering->names) >= NAMES_MAX) return;
    if (size && !g_hash_table_contains(gathering->names, name->str)) {
        g_hash_table_add(gathering->names, g_strdup(name->str));
        if (gathering->on_new) gathering->on_new(gathering->context, name->str);
    }
    if (json_array_size(value)) {
        g_string_append(name, "[0]");
        gather(gathering, json_array_get(value, 0));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        g_string_append_printf(g_string_truncate(name, size), "%s%s", size ? "." : "",
                               json_object_iter_key(at));
        gather(gathering, json_object_iter_value(at));
    }
}

void names_gather(GHashTable *names, struct text json, void (*on_new)(void *context, const char *name),
                  void *context) {
    struct gathering gathering = {names, on_new, context, g_string_new("")};
    json_t *event = json_loadb(json.data, json.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    gather(&gathering, event);
    json_decref(event);
    g_string_free(gathering.name, true);
}

/* Whether `inner` is the last part or parts of `outer`, in any letter case. */
static bool is_nested_in(struct text inner, struct text outer) {
    return outer.size > inner.size && outer.data[outer.size - inner.size - 1] == '.' &&
           g_ascii_strcasecmp(outer.data + outer.size - inner.size, inner.data) == 0;
}

static bool lacks_only_indexes(const char *field, const char *name) {
    while (*name && (*name == *field || g_str_has_prefix(name, "[0]"))) {
        bool is_same = *name == *field;
        field += is_same;
        name += is_same ? 1 : strlen("[0]");
    }
    return !*name && !*field;
}

/* The same name at another depth counts as a little more than one wrong letter. SIZE_MAX if it is not near.
 */
static size_t distance(const char *field, const char *name) {
    struct nearest nearest = {.word = text_of(field)};
    if (strcmp(field, name) == 0) return SIZE_MAX;
    nearest_offer(&nearest, name);
    size_t by_letters = nearest.best ? 2 * nearest.distance : SIZE_MAX;
    bool by_depth = is_nested_in(text_of(field), text_of(name)) ||
                    is_nested_in(text_of(name), text_of(field)) || lacks_only_indexes(field, name);
    return by_depth ? MIN(by_letters, 3) : by_letters;
}

bool name_is_nearer(const char *field, const char *name, const char *best) {
    size_t own = distance(field, name);
    if (own == SIZE_MAX || !best) return own != SIZE_MAX;
    size_t other = distance(field, best);
    return own < other || (own == other && strcmp(name, best) < 0);
}

bool rule_needs_field(const struct rule *rule, const struct field *field) {
    bool names_key = false;
    for (const struct named_expr *key = rule->ir->keys; key && key < rule->ir->keys + rule->ir->key_count;
         key++) {
        if (key->expr->kind == EXPR_FIELD && key->expr->field == field) return true;
        names_key |= strcmp(key->name, field->spelling) == 0;
    }
    return !names_key && !(rule->expected && strcmp(field->spelling, "expected") == 0);
}
