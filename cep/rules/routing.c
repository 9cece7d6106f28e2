/* Builds what tasks need to decode and route events. */
#include "cep/rules/registry_state.h"

struct gathering {
    struct routing *routing;
    GHashTable *rules, *serials, *fields;
    GArray *members;
    bool *kept;
};

static void gather(struct gathering *gathering, const struct member *member) {
    const struct rule *rule = member->rule;
    if (g_hash_table_add(gathering->serials, GUINT_TO_POINTER(member->serial)))
        g_array_append_vals(gathering->members, member, 1);
    if (!g_hash_table_add(gathering->rules, (void *)rule)) return;
    arena_own(gathering->routing->arena, (void *)rule_retain(rule), (void (*)(void *))rule_release);
    for (size_t i = 0; i < rule->named.count; i++)
        g_hash_table_add(gathering->fields, (void *)rule->named.items[i]);
    for (size_t i = 0; i < rule->kept.count; i++) gathering->kept[rule->kept.items[i]->slot] = true;
}

static void gather_all(struct gathering *gathering, const struct update *update) {
    for (size_t i = 0; update->active_rules && i < update->active_rules->count; i++)
        gather(gathering, &update->active_rules->members[i]);
}

static void gather_time_fields(const struct rule_registry *registry, GHashTable *fields) {
    for (size_t i = 0; i < registry->spec->stream_count; i++) {
        const char *names[TIME_FIELDS_MAX];
        for (size_t j = 0, count = stream_time_fields(registry->spec->streams[i], names); j < count; j++) {
            g_hash_table_add(fields, schema_add_dotted(catalog_schema(registry->catalog), names[j]));
        }
    }
}

static struct stream_list list_streams(const struct rule_registry *registry, struct arena *arena) {
    uint32_t inputs = (uint32_t)registry->spec->stream_count,
             count = inputs + catalog_size(registry->catalog);
    const char **names = arena_alloc(arena, count * sizeof *names);
    for (uint32_t i = 0; i < count; i++)
        names[i] =
            i < inputs ? registry->spec->stream_names[i] : catalog_at(registry->catalog, i - inputs)->name;
    const struct field **tiebreaks = arena_alloc(arena, inputs * sizeof(struct field *));
    for (uint32_t i = 0; i < inputs; i++) {
        const char *name = registry->spec->streams[i]->tiebreak;
        if (name) tiebreaks[i] = schema_add_dotted(catalog_schema(registry->catalog), name);
    }
    return (struct stream_list){names, inputs, count, tiebreaks};
}

/* The linked members all wait for the same, so the first stands for them. */
static void narrow_waits(bool *waits_with, const struct job_spec *spec, const struct active_rules *list) {
    size_t count = spec->stream_count;
    bool *waits_for = g_new(bool, count), has_linked = false;
    for (size_t i = 0; list && i < list->count; i++) {
        if (list->members[i].is_linked && has_linked) continue;
        has_linked |= list->members[i].is_linked;
        for (size_t j = 0; j < count; j++)
            waits_for[j] = member_waits_for(list, &list->members[i], spec->stream_names[j]);
        for (size_t j = 0; j < count; j++) {
            for (size_t k = 0; waits_for[j] && k < count; k++) waits_with[j * count + k] &= waits_for[k];
        }
    }
    g_free(waits_for);
}

static const bool *find_waits(const struct rule_registry *registry, struct arena *arena) {
    size_t cells = registry->spec->stream_count * registry->spec->stream_count;
    bool *waits_with = memset(arena_alloc(arena, cells), true, cells);
    if (!registry->spec->live) return waits_with;
    if (registry->in_force) narrow_waits(waits_with, registry->spec, registry->in_force->active_rules);
    for (const GList *link = registry->pending.head; link; link = link->next)
        narrow_waits(waits_with, registry->spec, ((const struct update *)link->data)->active_rules);
    return waits_with;
}

struct routing *routing_new(const struct rule_registry *registry) {
    struct arena *arena = arena_new();
    struct routing *routing = arena_alloc(arena, sizeof *routing);
    *routing = (struct routing){
        .arena = arena, .streams = list_streams(registry, arena), .waits_with = find_waits(registry, arena)};
    routing->variables = arena_alloc(arena, catalog_size(registry->catalog) * sizeof(struct variable *));
    for (uint32_t i = 0; i < catalog_size(registry->catalog); i++)
        routing->variables[i] = catalog_at(registry->catalog, i);
    struct gathering gathering = {routing,
                                  g_hash_table_new(NULL, NULL),
                                  g_hash_table_new(NULL, NULL),
                                  g_hash_table_new(NULL, NULL),
                                  g_array_new(false, false, sizeof(struct member)),
                                  NULL};
    gather_time_fields(registry, gathering.fields);
    for (uint32_t i = 0; i < routing->streams.input_count; i++) {
        if (routing->streams.tiebreaks[i])
            g_hash_table_add(gathering.fields, (void *)routing->streams.tiebreaks[i]);
    }
    routing->kept = gathering.kept = arena_alloc(arena, schema_size(catalog_schema(registry->catalog)));
    for (const GList *link = registry->pending.tail; link; link = link->prev)
        gather_all(&gathering, link->data);
    if (registry->in_force) gather_all(&gathering, registry->in_force);
    guint field_count = 0;
    void **fields = g_hash_table_get_keys_as_array(gathering.fields, &field_count);
    routing->lookup = lookup_new((const struct field *const *)fields, field_count, arena);
    routing->plan =
        route_plan_new((void *)gathering.members->data, gathering.members->len, routing->streams, arena);
    unseen_use(registry->spec->unseen, registry->active_rules, routing->streams);
    g_free(fields);
    g_hash_table_unref(gathering.rules);
    g_hash_table_unref(gathering.serials);
    g_hash_table_unref(gathering.fields);
    g_array_unref(gathering.members);
    return routing;
}

void routing_release(struct routing *routing) {
    if (!--routing->references) arena_free(routing->arena);
}
