#include "cep/rules/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cep/rules/message.h"

enum { CHANGES_MAX = 20, DELETED_RULES_MAX = 1000 };
static const char PART[] = "annals";

struct entry {
    char *op, *origin, *source; /* The source is empty unless it is a put. */
    uint64_t version;
    event_time at;
};

struct page {
    GQueue entries;       /* Newest first. */
    char *source;         /* The one in force; NULL if the rule is deleted. */
    uint64_t last_listed; /* The number of the last update whose roster had it. */
};

struct annals {
    GHashTable *pages;
    GQueue deleted; /* Names, the earliest first. Some may have been put again. */
};

static void free_entry(void *item) {
    struct entry *entry = item;
    g_free(entry->op);
    g_free(entry->origin);
    g_free(entry->source);
    g_free(entry);
}

static void free_page(void *item) {
    struct page *page = item;
    g_queue_clear_full(&page->entries, free_entry);
    g_free(page->source);
    g_free(page);
}

struct annals *annals_new(void) {
    struct annals *annals = alloc_zeroed(1, sizeof *annals);
    annals->pages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_page);
    return annals;
}

void annals_free(struct annals *annals) {
    if (!annals) return;
    g_hash_table_unref(annals->pages);
    g_queue_clear_full(&annals->deleted, g_free);
    free(annals);
}

static struct page *page_of(struct annals *annals, const char *rule) {
    struct page *page = g_hash_table_lookup(annals->pages, rule);
    if (!page) g_hash_table_insert(annals->pages, g_strdup(rule), page = g_malloc0(sizeof *page));
    return page;
}

static void add_entry(struct page *page, const char *op, const char *origin, struct text source,
                      uint64_t version, event_time at) {
    struct entry entry = {g_strdup(op), g_strdup(origin), g_strndup(source.data, source.size), version, at};
    g_queue_push_head(&page->entries, g_memdup2(&entry, sizeof entry));
    if (page->entries.length > CHANGES_MAX) free_entry(g_queue_pop_tail(&page->entries));
}

static void set_source(struct page *page, struct text source) {
    g_free(page->source);
    page->source = source.size ? g_strndup(source.data, source.size) : NULL;
}

static void forget_deleted(struct annals *annals) {
    while (annals->deleted.length > DELETED_RULES_MAX) {
        char *name = g_queue_pop_head(&annals->deleted);
        const struct page *page = g_hash_table_lookup(annals->pages, name);
        if (page && !page->source) g_hash_table_remove(annals->pages, name);
        g_free(name);
    }
}

static void note_roster(struct annals *annals, const struct update *update) {
    const struct roster *roster = update->roster;
    for (const struct member *member = roster->members; member < roster->members + roster->count; member++) {
        if (member->retiring) continue;
        struct page *page = page_of(annals, member->rule->syntax->name);
        page->last_listed = update->number;
        if (page->source && text_is(rule_text(member->rule), page->source)) continue;
        add_entry(page, "put", update->origin, rule_text(member->rule), member->rule->version, update->time);
        set_source(page, rule_text(member->rule));
    }
    GHashTableIter iterator;
    void *name = NULL, *item = NULL;
    for (g_hash_table_iter_init(&iterator, annals->pages); g_hash_table_iter_next(&iterator, &name, &item);) {
        struct page *page = item;
        if (!page->source || page->last_listed == update->number) continue;
        add_entry(page, "delete", update->origin, text_of(""), 0, update->time);
        set_source(page, text_of(""));
        g_queue_push_tail(&annals->deleted, g_strdup(name));
    }
    forget_deleted(annals);
}

void annals_note(struct annals *annals, const struct update *update) {
    if (update->is_restored) return;
    if (update->roster) {
        note_roster(annals, update);
    } else if (update->edit_count && update->edits->variable->kind == VARIABLE_RULE) {
        add_entry(page_of(annals, update->edits->variable->name),
                  update->edits->values->integer ? "enable" : "disable", update->origin, text_of(""), 0,
                  update->time);
    }
}

json_t *annals_of(const struct annals *annals, const char *rule) {
    const struct page *page = g_hash_table_lookup(annals->pages, rule);
    json_t *list = page ? json_array() : NULL;
    for (const GList *link = page ? page->entries.head : NULL; link; link = link->next) {
        const struct entry *entry = link->data;
        json_t *json = json_pack("{ss so so}", "op", entry->op, "at", json_of_time(entry->at), "origin",
                                 json_of_string(entry->origin));
        if (*entry->source) {
            json_object_set_new(json, "version", json_sprintf("%016" PRIx64, entry->version));
            json_object_set_new(json, "source", json_of_string(entry->source));
        }
        json_array_append_new(list, json);
    }
    return list;
}

void annals_save(struct annals *annals, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    GHashTableIter iterator;
    void *name = NULL, *item = NULL;
    for (g_hash_table_iter_init(&iterator, annals->pages); g_hash_table_iter_next(&iterator, &name, &item);) {
        const struct page *page = item;
        wire_put_string(out, name);
        wire_put_string(out, page->source ? page->source : "");
        wire_put(out, page->entries.length);
        for (const GList *link = page->entries.tail; link; link = link->prev) {
            const struct entry *entry = link->data;
            wire_put_string(out, entry->op);
            wire_put_string(out, entry->origin);
            wire_put_string(out, entry->source);
            wire_put(out, entry->version);
            wire_put_signed(out, entry->at);
        }
    }
}

bool annals_load(struct annals *annals, const struct checkpoint *checkpoint, struct error *err) {
    struct wire wire = {{"", 0}, true};
    checkpoint_next(checkpoint, PART, &(size_t){0}, &wire);
    while (wire_has_more(&wire)) {
        const char *name = wire_get_string(&wire);
        struct page *page = page_of(annals, name);
        set_source(page, text_of(wire_get_string(&wire)));
        if (!page->source) g_queue_push_tail(&annals->deleted, g_strdup(name));
        for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
            const char *op = wire_get_string(&wire), *origin = wire_get_string(&wire),
                       *source = wire_get_string(&wire);
            uint64_t version = wire_get(&wire);
            if (wire_expect(&wire, g_str_is_ascii(op)))
                add_entry(page, op, origin, text_of(source), version, wire_get_signed(&wire));
        }
    }
    return !wire.failed || checkpoint_unreadable(checkpoint, PART, err);
}
