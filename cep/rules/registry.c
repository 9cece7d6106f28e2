#include "cep/rules/registry.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/value/wire.h"
#include "cep/rules/registry_state.h"

enum { MERGED_ROWS_MAX = 1024 };

struct rule_registry *rule_registry_new(const struct job_spec *spec) {
    static const struct active_rules empty = {.level_count = 1};
    struct rule_registry *registry = alloc_bytes(sizeof *registry);
    *registry = (struct rule_registry){.spec = spec,
                                       .catalog = catalog_new(),
                                       .active_rules = &empty,
                                       .declared = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                       .finishing = g_hash_table_new(NULL, NULL),
                                       .finished = g_hash_table_new(NULL, NULL),
                                       .not_before = TIME_MIN,
                                       .horizon = TIME_MIN,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .changed = PTHREAD_COND_INITIALIZER,
                                       .sealed = g_hash_table_new(NULL, NULL)};
    return registry;
}

static void update_free(struct update *update) {
    if (!update) return;
    for (size_t i = 0; i < update->edit_count; i++) {
        if (!update->edits[i].row.made) edition_free(update->edits[i].row.edition);
    }
    if (update->routing) routing_release(update->routing);
    json_decref(update->message);
    buffer_fini(&update->merged);
    arena_free(update->arena);
}

void rule_registry_free(struct rule_registry *registry) {
    if (!registry) return;
    while (registry->pending.length) update_free(g_queue_pop_head_link(&registry->pending)->data);
    update_free(registry->in_force);
    g_hash_table_unref(registry->declared);
    g_hash_table_unref(registry->finishing);
    g_hash_table_unref(registry->finished);
    g_hash_table_unref(registry->sealed);
    catalog_free(registry->catalog);
    free(registry);
}

void rule_registry_go_live(struct rule_registry *registry) {
    registry->is_live = true;
}

const struct job_spec *rule_registry_spec(const struct rule_registry *registry) {
    return registry->spec;
}

struct catalog *rule_registry_catalog(const struct rule_registry *registry) {
    return registry->catalog;
}

const struct active_rules *rule_registry_rules(const struct rule_registry *registry) {
    return registry->active_rules;
}

const char *rule_registry_declaration(const struct rule_registry *registry, const struct variable *variable) {
    const char *text = g_hash_table_lookup(registry->declared, variable);
    return text ? text : "";
}

void rule_registry_set_declaration(struct rule_registry *registry, const struct variable *variable,
                                   struct text text) {
    g_hash_table_insert(registry->declared, (void *)variable, g_strndup(text.data, text.size));
}

event_time rule_registry_not_before(struct rule_registry *registry, event_time time) {
    return registry->not_before = time_max(registry->not_before, time);
}

uint64_t rule_registry_last_number(const struct rule_registry *registry) {
    return registry->update_count;
}

const struct member *rule_registry_find(const struct rule_registry *registry, const char *rule) {
    const struct variable *variable = catalog_find(registry->catalog, rule, true);
    for (size_t i = 0; variable && i < registry->active_rules->count; i++) {
        const struct member *member = &registry->active_rules->members[i];
        if (member->rule->variable == variable && !member->retiring) return member;
    }
    return NULL;
}

struct update *rule_registry_begin(struct rule_registry *registry, event_time at, const char *origin) {
    struct arena *arena = arena_new();
    struct update *update = arena_alloc(arena, sizeof *update);
    *update = (struct update){.arena = arena,
                              .link.data = update,
                              .at = time_max(at, registry->not_before),
                              .origin = arena_printf(arena, "%s", origin),
                              .catalog_size = catalog_size(registry->catalog)};
    return update;
}

void rule_registry_commit(struct rule_registry *registry, struct update *update) {
    update->number = ++registry->update_count;
    g_queue_push_tail_link(&registry->pending, &update->link);
    if (!update->active_rules) return;
    registry->active_rules = update->active_rules;
    registry->not_before = update->at;
    for (size_t i = 0; i < update->active_rules->count; i++)
        registry->serial_count = MAX(registry->serial_count, update->active_rules->members[i].serial);
    g_hash_table_remove_all(registry->finished);
}

static bool only_changes_rows(const struct update *update) {
    return !update->active_rules && update->edit_count && update->edits->variable->kind == VARIABLE_TABLE &&
           !update->edits->row.edition && !update->replies && !update->is_restored;
}

void rule_registry_merge_rows(struct rule_registry *registry, struct text message) {
    struct update *later = registry->pending.tail->data,
                  *earlier = registry->pending.tail->prev ? registry->pending.tail->prev->data : NULL;
    if (!earlier || earlier->number <= registry->sealed_count || !only_changes_rows(earlier) ||
        !only_changes_rows(later) || earlier->at != later->at || earlier->is_quiet != later->is_quiet ||
        earlier->edit_count >= MERGED_ROWS_MAX)
        return;
    update_add_row(earlier, later->edits->variable, later->edits->row.key, later->edits->row.cells);
    if (registry->spec->live) {
        wire_put_string(&earlier->merged, later->origin);
        wire_put_text(&earlier->merged, message);
    }
    registry->update_count--;
    g_queue_unlink(&registry->pending, &later->link);
    update_free(later);
}

void rule_registry_abandon(struct rule_registry *registry, struct update *update) {
    uint32_t size = update->catalog_size;
    update_free(update);
    catalog_truncate(registry->catalog, size);
}

static void publish(struct rule_registry *registry) {
    pthread_mutex_lock(&registry->lock);
    for (struct update *update = rule_registry_pending_after(registry, registry->sealed_count); update;
         update = update_next(update))
        g_hash_table_insert(registry->sealed, GSIZE_TO_POINTER(update->number), update);
    registry->sealed_count = registry->update_count;
    pthread_cond_broadcast(&registry->changed);
    pthread_mutex_unlock(&registry->lock);
}

struct update *rule_registry_offered(struct rule_registry *registry, uint64_t number) {
    pthread_mutex_lock(&registry->lock);
    while (registry->sealed_count < number && !registry->is_closed)
        pthread_cond_wait(&registry->changed, &registry->lock);
    struct update *update =
        registry->is_closed ? NULL : g_hash_table_lookup(registry->sealed, GSIZE_TO_POINTER(number));
    pthread_mutex_unlock(&registry->lock);
    return update;
}

void rule_registry_close(struct rule_registry *registry) {
    pthread_mutex_lock(&registry->lock);
    registry->is_closed = true;
    pthread_cond_broadcast(&registry->changed);
    pthread_mutex_unlock(&registry->lock);
}

const struct routing *rule_registry_seal(struct rule_registry *registry) {
    struct routing *routing = NULL;
    for (struct update *update = rule_registry_pending_after(registry, registry->sealed_count); update;
         update = update_next(update)) {
        if (!update->active_rules) continue;
        if (!routing) routing = registry->routing = routing_new(registry);
        update->routing = routing;
        routing->references++;
    }
    publish(registry);
    return registry->routing;
}

/* Only the registry's own thread changes `sealed`, so it needs no lock to read. */
struct update *rule_registry_pending(const struct rule_registry *registry, uint64_t number) {
    struct update *update = g_hash_table_lookup(registry->sealed, GSIZE_TO_POINTER(number));
    INVARIANT(update);
    return update;
}

struct update *rule_registry_pending_after(const struct rule_registry *registry, uint64_t number) {
    struct update *first = NULL;
    for (GList *link = registry->pending.tail; link && ((struct update *)link->data)->number > number;
         link = link->prev)
        first = link->data;
    return first;
}

const struct active_rules *rule_registry_rules_after(const struct rule_registry *registry, uint64_t number) {
    for (const GList *link = registry->pending.tail; link; link = link->prev) {
        const struct update *update = link->data;
        if (update->number <= number && update->active_rules) return update->active_rules;
    }
    return registry->in_force ? registry->in_force->active_rules : NULL;
}

void rule_registry_finished(struct rule_registry *registry, uint32_t serial) {
    void *key = GUINT_TO_POINTER(serial);
    guint tasks = GPOINTER_TO_UINT(g_hash_table_lookup(registry->finishing, key)) + 1;
    g_hash_table_insert(registry->finishing, key, GUINT_TO_POINTER(tasks));
    if (tasks < registry->spec->parallelism) return;
    g_hash_table_remove(registry->finishing, key);
    g_hash_table_add(registry->finished, key);
}

void rule_registry_applied(struct rule_registry *registry, struct update *update) {
    g_queue_unlink(&registry->pending, &update->link);
    pthread_mutex_lock(&registry->lock);
    g_hash_table_remove(registry->sealed, GSIZE_TO_POINTER(update->number));
    pthread_mutex_unlock(&registry->lock);
    registry->horizon = time_add(update->time, 1);
    struct update *spent = update->active_rules ? registry->in_force : update;
    if (update->active_rules) registry->in_force = update;
    update_free(spent);
}

void rule_registry_free_old_rows(const struct rule_registry *registry) {
    for (uint32_t i = 0; i < catalog_size(registry->catalog); i++) {
        if (catalog_at(registry->catalog, i)->rows)
            rows_tidy(catalog_at(registry->catalog, i)->rows, registry->horizon);
    }
}

void rule_registry_drop_finished(struct rule_registry *registry) {
    bool settled = registry->in_force && registry->in_force->active_rules == registry->active_rules;
    if (!settled || (!g_hash_table_size(registry->finished) &&
                     registry->routing->plan->target_count == registry->active_rules->count))
        return;
    struct update *update = rule_registry_begin(registry, TIME_MIN, "");
    struct diagnostics diagnostics = {0};
    bool ok = rule_registry_change_rules(registry, update, &(struct rule_changes){0}, &diagnostics);
    INVARIANT(ok);
    diagnostics_fini(&diagnostics);
    rule_registry_commit(registry, update);
}
