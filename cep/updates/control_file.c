#include "cep/updates/control_file.h"

#include <inttypes.h>

#include "cep/updates/message.h"
#include "connectors/file/records.h"

/* It keeps its text, which is a tenth of the size of the parsed message. */
struct line {
    event_time at;
    uint64_t number;
    struct text text;
};

static int by_time(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at)
                          : (a->number > b->number) - (a->number < b->number);
}

static void conclude(const struct job_spec *spec, uint64_t line, struct diagnostics *diagnostics,
                     uint64_t *rejected) {
    const char *text = diagnostics_plain_text(diagnostics);
    if (*text)
        fprintf(spec->log.file, "%s:%" PRIu64 ": %s: %s\n", spec->control_name, line,
                diagnostics->errors ? "rejected" : "accepted", text);
    *rejected += diagnostics->errors > 0;
    diagnostics_fini(diagnostics);
}

static bool read_lines(const struct job_spec *spec, GArray *lines, struct arena *arena, uint64_t *rejected,
                       struct error *err) {
    struct diagnostics diagnostics = {0};
    struct records records;
    struct text text;
    enum record_result result =
        records_open(&records, spec->control_file, NULL, NULL, err) ? RECORD_READ : RECORD_FAILED;
    while (result != RECORD_FAILED && (result = records_await(&records, &text, err)) != RECORD_END) {
        struct line line = {.number = records.line};
        json_t *message = result == RECORD_READ ? message_parse(text, &line.at, &diagnostics) : NULL;
        if (result == RECORD_BAD) diagnose_plain(&diagnostics, "%s", text.data);
        if (message) {
            line.text = (struct text){arena_copy(arena, text.data, text.size), text.size};
            g_array_append_vals(lines, &line, 1);
        }
        json_decref(message);
        conclude(spec, line.number, &diagnostics, rejected);
    }
    records_close(&records);
    return result == RECORD_END;
}

/* A param or table, and the line that has removed it. */
struct removal {
    const struct variable *variable;
    uint64_t line;
};

struct removals {
    GArray *all;
    GHashTable *known; /* Their variables. */
    uint64_t last_line;
};

static void note_removals(struct removals *removals, const struct catalog *catalog, uint64_t line) {
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        struct removal removal = {catalog_at(catalog, i), line};
        if (!removal.variable->is_removed || !g_hash_table_add(removals->known, (void *)removal.variable))
            continue;
        g_array_append_vals(removals->all, &removal, 1);
        removals->last_line = MAX(removals->last_line, line);
    }
}

/* A change that was scheduled before its param or table was removed belongs to that one, as it does in the
 * service, and not to a later one of the same name. NULL for any other message. */
static const struct variable *removed_since(const struct removals *removals, const json_t *message,
                                            uint64_t line) {
    const char *param = json_string_value(json_object_get(message, "param")),
               *name = param ? param : json_string_value(json_object_get(message, "table"));
    for (guint i = 0; name && line < removals->last_line && i < removals->all->len; i++) {
        const struct removal *removal = &g_array_index(removals->all, struct removal, i);
        if (removal->line > line && strcmp(removal->variable->name, name + (*name == '$')) == 0)
            return removal->variable;
    }
    return NULL;
}

static void commit_line(struct rule_registry *registry, const struct line *line, struct removals *removals,
                        struct diagnostics *diagnostics) {
    struct catalog *catalog = rule_registry_catalog(registry);
    event_time at = TIME_MIN;
    json_t *message = message_parse(line->text, &at, diagnostics);
    const struct variable *removed = removed_since(removals, message, line->number),
                          *current = removed ? catalog_bind(catalog, removed->name, removed) : NULL;
    struct update *update = message_commit(registry, message, at, "", diagnostics);
    if (removed) catalog_bind(catalog, removed->name, current);
    if (update && update->active_rules) note_removals(removals, catalog, line->number);
    /* A replay announces nothing, and holds all its updates at once. */
    if (update && !rule_registry_spec(registry)->live) json_decref(g_steal_pointer(&update->message));
    if (update) rule_registry_merge_rows(registry, line->text);
    json_decref(message);
}

bool control_file_load(struct rule_registry *registry, uint64_t *rejected, struct error *err) {
    const struct job_spec *spec = rule_registry_spec(registry);
    GArray *lines = g_array_new(false, false, sizeof(struct line));
    struct arena *arena = arena_new();
    struct removals removals = {g_array_new(false, false, sizeof(struct removal)),
                                g_hash_table_new(NULL, NULL), 0};
    bool ok = read_lines(spec, lines, arena, rejected, err);
    g_array_sort(lines, by_time);
    for (guint i = 0; i < lines->len; i++) {
        const struct line *line = &g_array_index(lines, struct line, i);
        struct diagnostics diagnostics = {0};
        commit_line(registry, line, &removals, &diagnostics);
        conclude(spec, line->number, &diagnostics, rejected);
    }
    g_array_unref(removals.all);
    g_hash_table_unref(removals.known);
    g_array_unref(lines);
    arena_free(arena);
    return ok;
}
