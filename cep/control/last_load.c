#include "cep/control/last_load.h"

#include "connectors/kafka/consumer/positions.h"

static const char TEXTS_PART[] = "files as read", AGES_PART[] = "ages of files";

void last_load_init(struct last_load *last_load, const struct job_spec *spec) {
    *last_load = (struct last_load){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), 0,
                                    arena_alloc(spec->arena, spec->table_count * sizeof *last_load->tables)};
}

void last_load_fini(struct last_load *last_load) {
    g_hash_table_unref(last_load->rule_texts);
}

void last_load_save(const struct last_load *last_load, const struct job_spec *spec,
                    struct checkpoint *checkpoint) {
    struct buffer *texts = checkpoint_add(checkpoint, TEXTS_PART),
                  *ages = checkpoint_add(checkpoint, AGES_PART);
    GHashTableIter iterator;
    void *name = NULL, *text = NULL;
    wire_put(texts, g_hash_table_size(last_load->rule_texts));
    for (g_hash_table_iter_init(&iterator, last_load->rule_texts);
         g_hash_table_iter_next(&iterator, &name, &text);) {
        wire_put_string(texts, name);
        wire_put_string(texts, text);
    }
    wire_put_signed(ages, last_load->rules_changed_at);
    for (size_t i = 0; i < spec->table_count; i++) {
        const struct table_spec *table = &spec->tables[i];
        wire_put_string(texts, table->name);
        wire_put(texts, last_load->tables[i].digest);
        wire_put_string(texts, table->topic && last_load->tables[i].is_loaded ? table->topic : "");
        wire_put_string(ages, table->name);
        wire_put_signed(ages, last_load->tables[i].changed_at);
    }
}

/* NULL if no rule file declares it. */
static const struct variable *find_table(const struct rule_registry *registry, const char *name) {
    const struct variable *variable = catalog_find(rule_registry_catalog(registry), name, false);
    return variable && variable->kind == VARIABLE_TABLE ? variable : NULL;
}

/* The spec's count of tables if it has none of that name. */
static size_t index_of(const struct job_spec *spec, const char *name) {
    size_t index = 0;
    while (index < spec->table_count && strcmp(spec->tables[index].name, name) != 0) index++;
    return index;
}

static bool has_position_in(const struct checkpoint *checkpoint, const char *topic) {
    struct position_reader reader = {.checkpoint = checkpoint, .part = "control topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        if (strcmp(position.topic, topic) == 0) return true;
    }
    return false;
}

/* Format 2 does not name a table's topic, but has a position in every topic that it has read. */
static void restore_table(struct last_load *last_load, const struct rule_registry *registry,
                          const struct checkpoint *checkpoint, struct wire *wire) {
    const struct job_spec *spec = rule_registry_spec(registry);
    size_t index = index_of(spec, wire_get_string(wire));
    uint64_t digest = wire_get(wire);
    const char *topic = checkpoint->format > 2 ? wire_get_string(wire) : NULL;
    if (index == spec->table_count) return;
    const struct table_spec *table = &spec->tables[index];
    bool is_same = topic ? strcmp(topic, table->topic ? table->topic : "") == 0
                         : table->file || has_position_in(checkpoint, table->topic);
    last_load->tables[index] = (struct loaded_table){find_table(registry, table->name), is_same,
                                                     is_same && table->file ? digest : 0, 0};
}

bool last_load_restore(struct last_load *last_load, const struct rule_registry *registry,
                       const struct checkpoint *checkpoint, struct error *err) {
    const struct job_spec *spec = rule_registry_spec(registry);
    struct wire texts = checkpoint_part(checkpoint, TEXTS_PART),
                ages = checkpoint_part(checkpoint, AGES_PART);
    for (size_t count = wire_get_count(&texts); count && !texts.failed; count--) {
        const char *name = wire_get_string(&texts);
        g_hash_table_insert(last_load->rule_texts, g_strdup(name), g_strdup(wire_get_string(&texts)));
    }
    while (wire_has_more(&texts)) restore_table(last_load, registry, checkpoint, &texts);
    last_load->rules_changed_at = wire_get_signed(&ages);
    while (wire_has_more(&ages)) {
        size_t index = index_of(spec, wire_get_string(&ages));
        event_time changed_at = wire_get_signed(&ages);
        if (index < spec->table_count) last_load->tables[index].changed_at = changed_at;
    }
    return (!texts.failed && !ages.failed) ||
           checkpoint_unreadable(checkpoint, texts.failed ? TEXTS_PART : AGES_PART, err);
}

void last_load_find_tables(struct last_load *last_load, const struct rule_registry *registry,
                           struct diagnostics *diagnostics) {
    const struct job_spec *spec = rule_registry_spec(registry);
    for (size_t i = 0; i < spec->table_count; i++) {
        const char *name = spec->tables[i].name;
        const struct variable *table = find_table(registry, name);
        if (table != last_load->tables[i].table) last_load->tables[i] = (struct loaded_table){.table = table};
        if (!table)
            diagnose_plain(diagnostics, "no pattern file declares the table `%s`; add: table %s key COLUMN",
                           name, name);
    }
}
