#include "cep/rules/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cep/rules/json.h"

enum { CHANGES_MAX = 20, DELETED_RULES_MAX = 1000 };
static const char PART[] = "annals";

struct entry {
    char *op, *origin, *source; /* The source is empty unless it is a put. */
    uint64_t version;
    event_time at;
};

struct rule_log {
    GQueue entries;       /* Newest first. */
    char *source;         /* The one in force; NULL if the rule is deleted. */
    uint64_t last_listed; /* The number of the last update whose list of active rules had it. */
};

struct rule_history {
    GHashTable *logs;
    GQueue deleted; /* Names, the earliest first. Some may have been put again. */
};

static void free_entry(void *item) {
    struct entry *entry = item;
    g_free(entry->op);
    g_free(entry->origin);
    g_free(entry->source);
    g_free(entry);
}

static void free_log(void *item) {
    struct rule_log *log = item;
    g_queue_clear_full(&log->entries, free_entry);
    g_free(log->source);
    g_free(log);
}

struct rule_history *rule_history_new(void) {
    struct rule_history *rule_history = alloc_zeroed(1, sizeof *rule_history);
    rule_history->logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_log);
    return rule_history;
}

void rule_history_free(struct rule_history *rule_history) {
    g_hash_table_unref(rule_history->logs);
    g_queue_clear_full(&rule_history->deleted, g_free);
    free(rule_history);
}

static struct rule_log *log_of(struct rule_history *rule_history, const char *rule) {
    struct rule_log *log = g_hash_table_lookup(rule_history->logs, rule);
    if (!log) g_hash_table_insert(rule_history->logs, g_strdup(rule), log = g_malloc0(sizeof *log));
    return log;
}

static void add_entry(struct rule_log *log, const char *op, const char *origin, struct text source,
                      uint64_t version, event_time at) {
    struct entry entry = {g_strdup(op), g_strdup(origin), g_strndup(source.data, source.size), version, at};
    g_queue_push_head(&log->entries, g_memdup2(&entry, sizeof entry));
    if (log->entries.length > CHANGES_MAX) free_entry(g_queue_pop_tail(&log->entries));
}

static void set_source(struct rule_log *log, struct text source) {
    g_free(log->source);
    log->source = source.size ? g_strndup(source.data, source.size) : NULL;
}

static void forget_deleted(struct rule_history *rule_history) {
    while (rule_history->deleted.length > DELETED_RULES_MAX) {
        char *name = g_queue_pop_head(&rule_history->deleted);
        const struct rule_log *log = g_hash_table_lookup(rule_history->logs, name);
        if (log && !log->source) g_hash_table_remove(rule_history->logs, name);
        g_free(name);
    }
}

static void note_active_rules(struct rule_history *rule_history, const struct update *update) {
    const struct active_rules *active_rules = update->active_rules;
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        if (member->retiring) continue;
        struct rule_log *log = log_of(rule_history, member->rule->ir->name);
        log->last_listed = update->number;
        if (log->source && text_is(rule_text(member->rule), log->source)) continue;
        add_entry(log, "put", update->origin, rule_text(member->rule), member->rule->version, update->time);
        set_source(log, rule_text(member->rule));
    }
    GHashTableIter iterator;
    void *name = NULL, *item = NULL;
    for (g_hash_table_iter_init(&iterator, rule_history->logs);
         g_hash_table_iter_next(&iterator, &name, &item);) {
        struct rule_log *log = item;
        if (!log->source || log->last_listed == update->number) continue;
        add_entry(log, "delete", update->origin, text_of(""), 0, update->time);
        set_source(log, text_of(""));
        g_queue_push_tail(&rule_history->deleted, g_strdup(name));
    }
    forget_deleted(rule_history);
}

void rule_history_note(struct rule_history *rule_history, const struct update *update) {
    if (update->is_restored) return;
    if (update->active_rules) {
        note_active_rules(rule_history, update);
    } else if (update->edit_count && update->edits->variable->kind == VARIABLE_RULE) {
        add_entry(log_of(rule_history, update->edits->variable->name),
                  update->edits->values->integer ? "enable" : "disable", update->origin, text_of(""), 0,
                  update->time);
    }
}

json_t *rule_history_of(const struct rule_history *rule_history, const char *rule) {
    const struct rule_log *log = g_hash_table_lookup(rule_history->logs, rule);
    json_t *list = log ? json_array() : NULL;
    for (const GList *link = log ? log->entries.head : NULL; link; link = link->next) {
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

void rule_history_save(struct rule_history *rule_history, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    GHashTableIter iterator;
    void *name = NULL, *item = NULL;
    for (g_hash_table_iter_init(&iterator, rule_history->logs);
         g_hash_table_iter_next(&iterator, &name, &item);) {
        const struct rule_log *log = item;
        wire_put_string(out, name);
        wire_put_string(out, log->source ? log->source : "");
        wire_put(out, log->entries.length);
        for (const GList *link = log->entries.tail; link; link = link->prev) {
            const struct entry *entry = link->data;
            wire_put_string(out, entry->op);
            wire_put_string(out, entry->origin);
            wire_put_string(out, entry->source);
            wire_put(out, entry->version);
            wire_put_signed(out, entry->at);
        }
    }
}

bool rule_history_load(struct rule_history *rule_history, const struct checkpoint *checkpoint,
                       struct error *err) {
    struct wire wire = checkpoint_part(checkpoint, PART);
    while (wire_has_more(&wire)) {
        const char *name = wire_get_string(&wire);
        struct rule_log *log = log_of(rule_history, name);
        set_source(log, text_of(wire_get_string(&wire)));
        if (!log->source) g_queue_push_tail(&rule_history->deleted, g_strdup(name));
        for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
            const char *op = wire_get_string(&wire), *origin = wire_get_string(&wire),
                       *source = wire_get_string(&wire);
            uint64_t version = wire_get(&wire);
            if (wire_expect(&wire, g_str_is_ascii(op)))
                add_entry(log, op, origin, text_of(source), version, wire_get_signed(&wire));
        }
    }
    return !wire.failed || checkpoint_unreadable(checkpoint, PART, err);
}
