#include "cep/rules/registry.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/value/wire.h"

enum { MERGED_ROWS_MAX = 1024 };

struct book *book_new(const struct setup *setup) {
    static const struct roster empty = {.level_count = 1};
    struct book *book = alloc_bytes(sizeof *book);
    *book = (struct book){.setup = setup,
                          .catalog = catalog_new(),
                          .roster = &empty,
                          .declared = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .finished = g_hash_table_new(NULL, NULL),
                          .floor = TIME_MIN,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .sealed = g_hash_table_new(NULL, NULL)};
    return book;
}

static void update_free(void *item) {
    struct update *update = item;
    if (!update) return;
    for (size_t i = 0; i < update->edit_count; i++) {
        if (!update->edits[i].row.made) edition_free(update->edits[i].row.edition);
    }
    if (update->routing) routing_release(update->routing);
    json_decref(update->message);
    buffer_fini(&update->merged);
    arena_free(update->arena);
}

void book_free(struct book *book) {
    if (!book) return;
    g_queue_clear_full(&book->pending, update_free);
    update_free(book->in_force);
    g_hash_table_unref(book->declared);
    g_hash_table_unref(book->finished);
    g_hash_table_unref(book->sealed);
    catalog_free(book->catalog);
    free(book);
}

const struct member *book_find(const struct book *book, const char *rule) {
    const struct variable *variable = catalog_find(book->catalog, rule, true);
    for (size_t i = 0; variable && i < book->roster->count; i++) {
        const struct member *member = &book->roster->members[i];
        if (member->rule->variable == variable && !member->retiring) return member;
    }
    return NULL;
}

struct update *book_begin(struct book *book, event_time at, const char *origin) {
    struct arena *arena = arena_new();
    struct update *update = arena_alloc(arena, sizeof *update);
    *update = (struct update){.arena = arena,
                              .at = time_max(at, book->floor),
                              .origin = arena_printf(arena, "%s", origin),
                              .catalog_size = catalog_size(book->catalog)};
    return update;
}

void book_commit(struct book *book, struct update *update) {
    update->number = ++book->update_count;
    g_queue_push_tail(&book->pending, update);
    if (!update->roster) return;
    book->roster = update->roster;
    book->floor = update->at;
    g_hash_table_remove_all(book->finished);
}

static bool only_changes_rows(const struct update *update) {
    return !update->roster && update->edit_count && update->edits->variable->kind == VARIABLE_TABLE &&
           !update->edits->row.edition && !update->replies && !update->is_restored;
}

void book_merge_rows(struct book *book, struct text message) {
    struct update *later = book->pending.tail->data,
                  *earlier = book->pending.tail->prev ? book->pending.tail->prev->data : NULL;
    if (!earlier || earlier->number <= book->sealed_count || !only_changes_rows(earlier) ||
        !only_changes_rows(later) || earlier->at != later->at || earlier->is_quiet != later->is_quiet ||
        earlier->edit_count >= MERGED_ROWS_MAX)
        return;
    update_add_row(earlier, later->edits->variable, later->edits->row.key, later->edits->row.cells);
    if (book->setup->live) {
        wire_put_string(&earlier->merged, later->origin);
        wire_put_text(&earlier->merged, message);
    }
    book->update_count--;
    update_free(g_queue_pop_tail(&book->pending));
}

void book_abandon(struct book *book, struct update *update) {
    uint32_t size = update->catalog_size;
    update_free(update);
    catalog_truncate(book->catalog, size);
}

static void publish(struct book *book) {
    pthread_mutex_lock(&book->lock);
    for (GList *link = book_pending_after(book, book->sealed_count); link; link = link->next)
        g_hash_table_insert(book->sealed, GSIZE_TO_POINTER(((struct update *)link->data)->number), link);
    book->sealed_count = book->update_count;
    pthread_cond_broadcast(&book->changed);
    pthread_mutex_unlock(&book->lock);
}

struct update *book_offered(struct book *book, uint64_t number) {
    pthread_mutex_lock(&book->lock);
    while (book->sealed_count < number && !book->is_closed) pthread_cond_wait(&book->changed, &book->lock);
    const GList *link = book->is_closed ? NULL : g_hash_table_lookup(book->sealed, GSIZE_TO_POINTER(number));
    struct update *update = link ? link->data : NULL;
    pthread_mutex_unlock(&book->lock);
    return update;
}

void book_close(struct book *book) {
    pthread_mutex_lock(&book->lock);
    book->is_closed = true;
    pthread_cond_broadcast(&book->changed);
    pthread_mutex_unlock(&book->lock);
}

static struct routing *route_all_rosters(const struct book *book) {
    GPtrArray *rosters = g_ptr_array_new();
    if (book->in_force) g_ptr_array_add(rosters, book->in_force->roster);
    for (const GList *link = book->pending.head; link; link = link->next) {
        const struct update *update = link->data;
        if (update->roster) g_ptr_array_add(rosters, update->roster);
    }
    struct routing *routing = routing_new(book, rosters);
    g_ptr_array_unref(rosters);
    return routing;
}

void book_seal(struct book *book) {
    struct routing *routing = NULL;
    for (const GList *link = book_pending_after(book, book->sealed_count); link; link = link->next) {
        struct update *update = link->data;
        if (!update->roster) continue;
        if (!routing) routing = book->routing = route_all_rosters(book);
        update->routing = routing;
        routing->references++;
    }
    publish(book);
}

/* Only the book's own thread changes `sealed`, so it needs no lock to read. */
struct update *book_pending(const struct book *book, uint64_t number) {
    const GList *link = g_hash_table_lookup(book->sealed, GSIZE_TO_POINTER(number));
    INVARIANT(link);
    return link->data;
}

GList *book_pending_after(const struct book *book, uint64_t number) {
    GList *first = NULL;
    for (GList *link = book->pending.tail; link && ((struct update *)link->data)->number > number;
         link = link->prev)
        first = link;
    return first;
}

void book_applied(struct book *book, struct update *update) {
    pthread_mutex_lock(&book->lock);
    g_queue_delete_link(&book->pending, g_hash_table_lookup(book->sealed, GSIZE_TO_POINTER(update->number)));
    g_hash_table_remove(book->sealed, GSIZE_TO_POINTER(update->number));
    pthread_mutex_unlock(&book->lock);
    struct update *spent = update->roster ? book->in_force : update;
    if (update->roster) book->in_force = update;
    update_free(spent);
}

void book_tidy_tables(const struct book *book, event_time horizon) {
    for (uint32_t i = 0; i < catalog_size(book->catalog); i++) {
        if (catalog_at(book->catalog, i)->rows) rows_tidy(catalog_at(book->catalog, i)->rows, horizon);
    }
}

void book_tidy(struct book *book) {
    bool settled = book->in_force && book->in_force->roster == book->roster;
    if (!settled ||
        (!g_hash_table_size(book->finished) && book->routing->plan->target_count == book->roster->count))
        return;
    struct update *update = book_begin(book, TIME_MIN, "");
    struct diagnostics diagnostics = {0};
    bool ok = book_change_rules(book, update, &(struct rule_changes){0}, &diagnostics);
    INVARIANT(ok);
    diagnostics_fini(&diagnostics);
    book_commit(book, update);
}
