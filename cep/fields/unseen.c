#include "cep/fields/unseen.h"

#include <pthread.h>

#include "cep/fields/names.h"
#include "cep/fields/presence.h"

struct reader {
    const char *rule;
    const char **streams, **fields; /* The first are as the meters label them. */
    size_t stream_count, field_count;
};

struct unseen {
    pthread_mutex_t lock;
    struct arena *arena; /* Holds the readers. */
    struct reader *readers;
    size_t count;
};

struct unseen *unseen_new(void) {
    struct unseen *unseen = g_malloc(sizeof *unseen);
    *unseen = (struct unseen){.lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena_new()};
    return unseen;
}

void unseen_free(struct unseen *unseen) {
    arena_free(unseen->arena);
    g_free(unseen);
}

static const char *copy_of(struct arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string));
}

static struct reader reader_of(struct arena *arena, const struct rule *rule, struct stream_list streams) {
    const struct rule_ir *ir = rule->ir;
    struct reader reader = {.rule = copy_of(arena, ir->name),
                            .streams =
                                arena_alloc(arena, (streams.input_count + ir->from_count) * sizeof(char *)),
                            .fields = arena_alloc(arena, rule->named.count * sizeof(char *))};
    for (uint32_t i = 0; i < streams.input_count; i++) {
        if (rule_reads(rule, streams.names[i])) reader.streams[reader.stream_count++] = streams.names[i];
    }
    for (size_t i = 0; i < ir->from_count; i++) {
        if (ir->from[i].rule)
            reader.streams[reader.stream_count++] =
                arena_printf(arena, ALERTS_OF "%s", ir->from[i].rule->name);
    }
    for (size_t i = 0; i < rule->named.count; i++) {
        if (rule_needs_field(rule, rule->named.items[i]))
            reader.fields[reader.field_count++] = copy_of(arena, rule->named.items[i]->spelling);
    }
    return reader;
}

static int by_rule(const void *left, const void *right) {
    return strcmp(((const struct reader *)left)->rule, ((const struct reader *)right)->rule);
}

void unseen_use(struct unseen *unseen, const struct active_rules *active_rules, struct stream_list streams) {
    pthread_mutex_lock(&unseen->lock);
    arena_reset(unseen->arena);
    unseen->readers = arena_alloc(unseen->arena, (active_rules->count + 1) * sizeof *unseen->readers);
    unseen->count = 0;
    for (size_t i = 0; i < active_rules->count; i++) {
        if (!active_rules->members[i].retiring)
            unseen->readers[unseen->count++] =
                reader_of(unseen->arena, active_rules->members[i].rule, streams);
    }
    qsort(unseen->readers, unseen->count, sizeof *unseen->readers, by_rule);
    pthread_mutex_unlock(&unseen->lock);
}

/* Makes {FIELD: {STREAM: true if it was seen, or else the nearest name}}. */
static void read_meter(void *findings, const struct meter *meter) {
    bool is_seen = strcmp(meter->family->name, field_seen_family.name) == 0;
    if ((!is_seen && strcmp(meter->family->name, field_missing_family.name) != 0) || meter->value <= 0)
        return;
    const char *stream = meter->labels[0], *field = meter->labels[1], *nearest = meter->labels[2];
    json_t *by_stream = json_object_get(findings, field);
    if (!by_stream) json_object_set_new(findings, field, by_stream = json_object());
    const json_t *known = json_object_get(by_stream, stream);
    if (is_seen) {
        json_object_set_new(by_stream, stream, json_true());
    } else if (!known ||
               (json_is_string(known) && name_is_nearer(field, nearest, json_string_value(known)))) {
        json_object_set_new(by_stream, stream, json_string(nearest));
    }
}

/* Empty if none is near. NULL if the field has been seen, or no event has come. */
static const char *nearest_name(const json_t *findings, const struct reader *reader, const char *field) {
    const json_t *by_stream = json_object_get(findings, field);
    const char *best = NULL;
    for (size_t i = 0; i < reader->stream_count; i++) {
        const json_t *finding = json_object_get(by_stream, reader->streams[i]);
        const char *name = json_string_value(finding);
        if (json_is_true(finding)) return NULL;
        if (name && (!best || name_is_nearer(field, name, best))) best = name;
    }
    return best;
}

static void add_rule(GTree *items, const char *field, const char *nearest, const char *rule) {
    char *key = g_strconcat(field, "\n", nearest, NULL);
    json_t *item = g_tree_lookup(items, key);
    if (!item)
        item = json_pack("{ss ss? s[]}", "field", field, "nearest", *nearest ? nearest : NULL, "rules");
    g_tree_insert(items, key, item);
    json_t *rules = json_object_get(item, "rules");
    if (g_strcmp0(json_string_value(json_array_get(rules, json_array_size(rules) - 1)), rule) != 0)
        json_array_append_new(rules, json_string(rule));
}

static int by_key(const void *a, const void *b, void *unused) {
    (void)unused;
    return strcmp(a, b);
}

json_t *unseen_list(struct unseen *unseen, struct meters *meters) {
    json_t *findings = json_object(), *list = json_array();
    GTree *items = g_tree_new_full(by_key, NULL, g_free, NULL);
    meters_visit(meters, read_meter, findings);
    pthread_mutex_lock(&unseen->lock);
    for (size_t i = 0; i < unseen->count; i++) {
        const struct reader *reader = &unseen->readers[i];
        for (size_t j = 0; j < reader->field_count; j++) {
            const char *nearest = nearest_name(findings, reader, reader->fields[j]);
            if (nearest) add_rule(items, reader->fields[j], nearest, reader->rule);
        }
    }
    pthread_mutex_unlock(&unseen->lock);
    for (GTreeNode *node = g_tree_node_first(items); node; node = g_tree_node_next(node))
        json_array_append_new(list, g_tree_node_value(node));
    g_tree_unref(items);
    json_decref(findings);
    return list;
}

static const char *string_of(const json_t *json) {
    return json_is_string(json) ? json_string_value(json) : "";
}

void unseen_describe(struct buffer *out, const json_t *item) {
    enum { RULES_SHOWN = 3 };
    const json_t *rules = json_object_get(item, "rules");
    const char *nearest = string_of(json_object_get(item, "nearest"));
    size_t count = json_array_size(rules);
    buffer_printf(out, "no event has had `%s`", string_of(json_object_get(item, "field")));
    for (size_t i = 0; i < count && i < RULES_SHOWN; i++)
        buffer_printf(out, "%s%s",
                      i            ? ", "
                      : count == 1 ? ", which is read by the rule "
                                   : ", which is read by the rules ",
                      string_of(json_array_get(rules, i)));
    if (count > RULES_SHOWN) buffer_printf(out, " and %zu more", count - RULES_SHOWN);
    if (*nearest) buffer_printf(out, "; did you mean `%s`?", nearest);
}
