#include "cep/state/rule_codec.h"

#include "cep/rules/declarations.h"
#include "cep/state/edits.h"

struct rule_codec {
    bool keeps_slots;
    uint32_t format;
    GPtrArray *rules;    /* Those that both sides know. It holds a reference to each. */
    GHashTable *numbers; /* One more than the index of each. */
    GHashTable *members; /* The first that was read with each serial. */
};

static void remember(struct rule_codec *codec, const struct rule *retained) {
    g_ptr_array_add(codec->rules, (void *)retained);
    g_hash_table_insert(codec->numbers, (void *)retained, GUINT_TO_POINTER(codec->rules->len));
}

struct rule_codec *rule_codec_new(const struct active_rules *known, bool keeps_slots, uint32_t format) {
    struct rule_codec *codec = g_new(struct rule_codec, 1);
    *codec =
        (struct rule_codec){keeps_slots, format, g_ptr_array_new_with_free_func((GDestroyNotify)rule_release),
                            g_hash_table_new(NULL, NULL), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (size_t i = 0; known && i < known->count; i++) remember(codec, rule_retain(known->members[i].rule));
    return codec;
}

void rule_codec_free(struct rule_codec *codec) {
    g_ptr_array_unref(codec->rules);
    g_hash_table_unref(codec->numbers);
    g_hash_table_unref(codec->members);
    g_free(codec);
}

/* Its text, and which variables the names in it stand for. */
static void rule_save(struct buffer *out, const struct rule *rule) {
    GHashTable *named = g_hash_table_new(NULL, NULL);
    rule_add_named(rule, named);
    wire_put(out, g_hash_table_size(named));
    GHashTableIter iterator;
    void *variable = NULL;
    for (g_hash_table_iter_init(&iterator, named); g_hash_table_iter_next(&iterator, &variable, NULL);)
        variable_save(out, variable);
    g_hash_table_unref(named);
    wire_put_text(out, rule_text(rule));
}

static const struct rule *compile(struct wire *wire, struct catalog *catalog) {
    struct ruleset *rules = ruleset_new(catalog);
    rules->is_unlimited = true;
    struct diagnostics diagnostics = {.is_restoring = true};
    ruleset_parse(rules, &(struct source){"checkpoint", wire_get_text(wire)}, &diagnostics);
    const struct rule *rule = wire_expect(wire, ruleset_compile(rules, &diagnostics) && rules->count == 1)
                                  ? rule_retain(rules->rules[0])
                                  : NULL;
    diagnostics_fini(&diagnostics);
    ruleset_free(rules);
    return rule;
}

/* In format 2 a name has only one variable, and the text stands alone. */
static const struct rule *rule_load(struct wire *wire, struct catalog *catalog, uint32_t format) {
    size_t count = format > 2 ? wire_get_count(wire) : 0, bound = 0;
    struct binding_before {
        const char *name;
        const struct variable *variable;
    } *before = alloc_zeroed(count, sizeof *before);
    for (const struct variable *named; bound < count && (named = variable_load(wire, catalog)) &&
                                       wire_expect(wire, named->kind != VARIABLE_RULE);
         bound++)
        before[bound] = (struct binding_before){named->name, catalog_bind(catalog, named->name, named)};
    const struct rule *rule = compile(wire, catalog);
    while (bound--) catalog_bind(catalog, before[bound].name, before[bound].variable);
    free(before);
    return rule;
}

void rule_codec_write(struct rule_codec *codec, const struct active_rules *list, struct buffer *out) {
    wire_put(out, list != NULL);
    if (!list) return;
    wire_put(out, list->count);
    for (const struct member *member = list->members; member < list->members + list->count; member++) {
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(codec->numbers, member->rule));
        wire_put(out, member->serial);
        wire_put(out, member->retiring);
        if (codec->keeps_slots) wire_put(out, member->slot);
        wire_put(out, number);
        if (number) continue;
        remember(codec, rule_retain(member->rule));
        rule_save(out, member->rule);
    }
}

static const struct rule *read_rule(struct rule_codec *codec, struct wire *wire, struct catalog *catalog) {
    uint64_t number = wire_get(wire);
    if (number)
        return wire_expect(wire, number <= codec->rules->len) ? codec->rules->pdata[number - 1] : NULL;
    const struct rule *rule = rule_load(wire, catalog, codec->format);
    if (rule) remember(codec, rule);
    return rule;
}

/* A serial must stand for one version throughout, and once in a list. */
static bool read_member(struct rule_codec *codec, struct wire *wire, struct catalog *catalog,
                        struct member *member, GHashTable *seen) {
    uint64_t serial = wire_get(wire);
    void *name = GUINT_TO_POINTER(serial);
    const struct member *first = g_hash_table_lookup(codec->members, name);
    member->serial = (uint32_t)serial;
    member->retiring = wire_get(wire);
    member->slot = codec->keeps_slots ? (uint32_t)wire_get(wire)
                   : first            ? first->slot
                                      : g_hash_table_size(codec->members);
    member->rule = read_rule(codec, wire, catalog);
    if (!member->rule || !wire_expect(wire, serial && serial < INT32_MAX && g_hash_table_add(seen, name)))
        return false;
    if (!first) g_hash_table_insert(codec->members, name, g_memdup2(member, sizeof *member));
    return wire_expect(wire, !first || first->rule->version == member->rule->version);
}

void rule_codec_read(struct rule_codec *codec, struct wire *wire, struct catalog *catalog,
                     struct update *update) {
    if (!wire_get(wire)) return;
    size_t count = wire_get_count(wire);
    struct active_rules *list = arena_alloc(update->arena, sizeof *list);
    GHashTable *seen = g_hash_table_new(NULL, NULL);
    list->members = arena_alloc(update->arena, count * sizeof *list->members);
    while (list->count < count && read_member(codec, wire, catalog, &list->members[list->count], seen))
        list->count++;
    g_hash_table_unref(seen);
    wire_expect(wire, active_rules_arrange(list, catalog_size(catalog), arena_alloc(update->arena, count)));
    update_take_active_rules(update, list);
}
